/* SPDX-License-Identifier: Apache-2.0 */
/* The memory of a Python process. The low 16 bits of an address are a place in the input, so that most
 * pointers lead somewhere, and often in a circle. */
#include "analysis/model/fact.h"
#include "client/relay/stacks/proc.h"
#include "client/relay/stacks/python.h"
#include "tests/fuzz/fuzz.h"

static struct text input;

size_t memory_read(const struct memory *memory, uint64_t address, void *out, size_t size) {
    struct text rest = text_skip(input, MIN(address & UINT16_MAX, input.size));

    (void)memory;
    memset(out, 0, size);
    size = MIN(size, rest.size);
    fuzz_take(&rest, out, size);
    return size;
}

static void check(const struct buffer *stack) {
    struct text text = buffer_text(stack);

    assert(!stack->failed && text.size <= STACK_SIZE_MAX && utf8_valid(text));
    for (struct stack_frame frame; stack_next(&text, &frame);)
        assert(frame.file.size > 0 || text_ends_with(frame.function, TEXT("more frames)")));
}

static void walk(struct python *python, size_t size) {
    CLEANUP(buffer_release) struct buffer stack = {0};
    struct python_thread threads[2];

    python_forget_frames(python);
    python_gil(python);
    for (size_t i = python_threads(python, threads, ELEMENTSOF(threads)); i-- > 0;) {
        python_stack(python, threads[i].state, size, &stack);
        check(&stack);
        python_sample(python, threads[i].state, size, &stack);
        check(&stack);
    }
    python_traceback_stack(python, python_last_traceback(python), size, &stack);
    check(&stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct python python;
    uint8_t choices[2] = {0};

    input = (struct text){(const char *)data, size};
    fuzz_take(&input, choices, sizeof(choices));
    proc_hex(proc_word(input, choices[1]));
    /* A whole library is rarely found, so the rest is also tried without one. Zeroes then have every type. */
    if (python_attach(&python, NULL, 0, 8) < 0) {
        python.runtime = UINT16_MAX + 1;
        python.code_type = python.string_type = 0;
        if (python_layout_of(&python.layout, choices[0] % 16, NULL, python.runtime) < 0)
            return 0;
    }
    walk(&python, (size_t)choices[1] * 32);
    return 0;
}
