/* SPDX-License-Identifier: Apache-2.0 */
#include "common/base/hash.h"

#include <string.h>
#include <sys/random.h>

static uint64_t process_key[2];

__attribute__((constructor)) static void choose_process_key(void) {
    /* Early in boot there may be no randomness yet. The address of the key is then the best there is. */
    if (getrandom(process_key, sizeof(process_key), GRND_NONBLOCK) < 0)
        process_key[0] = (uintptr_t)process_key;
}

static uint64_t rotate(uint64_t word, unsigned bits) {
    return word << bits | word >> (64 - bits);
}

static inline void sip_round(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void absorb(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    sip_round(v);
    v[0] ^= word;
}

uint64_t siphash13(const uint64_t key[2], const void *data, size_t size) {
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d, key[0] ^ 0x6c7967656e657261,
                     key[1] ^ 0x7465646279746573};
    uint64_t word, last = (uint64_t)size << 56;
    const uint8_t *bytes = data;

    for (; size >= 8; bytes += 8, size -= 8) {
        memcpy(&word, bytes, 8);
        absorb(v, word);
    }
    for (size_t i = 0; i < size; i++)
        last |= (uint64_t)bytes[i] << 8 * i;
    absorb(v, last);

    v[2] ^= 0xff;
    for (int i = 0; i < 3; i++)
        sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t hash_bytes(const void *data, size_t size) {
    return siphash13(process_key, data, size);
}

uint64_t hash_again(uint64_t word) {
    unsigned __int128 product =
        (unsigned __int128)(word ^ process_key[0]) * (process_key[1] ^ 0x9e3779b97f4a7c15);

    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}
