/* SPDX-License-Identifier: Apache-2.0 */
/* What the libFuzzer targets share. */
#pragma once

#include "common/base/buffer.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes as much of `size` bytes off the input as there is, and leaves the rest of `out` alone. */
static inline void fuzz_take(struct text *input, void *out, size_t size) {
    size = MIN(size, input->size);
    memcpy(out, input->data, size);
    *input = text_skip(*input, size);
}
