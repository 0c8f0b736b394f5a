/* SPDX-License-Identifier: Apache-2.0 */
/* A module with no libc, whose export `run` needs no arguments. */
#define EXPORT(name) __attribute__((export_name(name)))
#define NOINLINE __attribute__((noinline))

static volatile unsigned orders = 9;

static inline unsigned mix(unsigned value) {
    return (value ^ value >> 7) * 2654435761U;
}

NOINLINE static unsigned fib(unsigned n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

NOINLINE static unsigned verify(unsigned order) {
    for (unsigned i = 0; i < orders; i++)
        order = mix(order + i);
    return order;
}

NOINLINE static unsigned discount(unsigned order) {
    switch (order % 5) {
    case 0:
        return (unsigned)(signed char)order;
    case 1:
        return (unsigned)((float)order * 0.75F);
    case 2:
        return fib(order);
    case 3:
        return mix(order);
    default:
        return 0;
    }
}

static unsigned (*volatile const checks[])(unsigned) = {verify, discount};

/* The linker discards this one, and leaves its DWARF behind. */
unsigned refund(unsigned order) {
    return mix(order) + verify(order);
}

NOINLINE static unsigned pay(unsigned order) {
    return checks[0](order) + checks[1](order);
}

EXPORT("run") unsigned run(void) {
    unsigned total = (unsigned)__builtin_wasm_memory_grow(0, 2);

    for (unsigned order = 0; order < orders; order++)
        total += pay(order);
    return total;
}
