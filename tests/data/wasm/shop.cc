/* SPDX-License-Identifier: Apache-2.0 */
namespace shop {
static volatile int rate = 3;

template <typename T> struct Cart {
    T items;
    __attribute__((noinline)) T total() const;
};

template <typename T> T Cart<T>::total() const {
    return items * rate;
}

__attribute__((noinline)) int pay(int items) {
    return Cart<int>{items}.total() + 1;
}

__attribute__((noinline)) int pay(double items) {
    return static_cast<int>(Cart<double>{items}.total());
}
} // namespace shop

extern "C" __attribute__((export_name("run"))) int run() {
    return shop::pay(shop::rate) + shop::pay(shop::rate * 0.5);
}
