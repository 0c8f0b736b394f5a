/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/python-layout.h"

#include "common/base/macro.h"

#include <errno.h>
#include <string.h>

#define MINOR_PUBLISHING 13U

/* From 3.13 on, these are the places in the _Py_DebugOffsets at the start of _PyRuntime that hold the
 * offsets.
 */
static const struct python_layout layouts[] = {
    /* clang-format off */
    /*   runtime     interpreter       thread             frame               code                      string   collector */
    { 9, 40, 352,    0,  8, 872,       8, 176,  24, 0,    24,  32, 104,   0,  112, 104,  40, 120,   0,  48, 72,    0, 816},
    {10, 40, 352,    0,  8, 872,       8, 176,  24, 0,    24,  32,  96,   0,  112, 104,  40, 120,   0,  48, 72,    0, 816},
    {11, 48, 360,    0, 16, 904,       8, 152,  56, 8,    48,  32,  56,  69,  120, 112,  72, 136, 184,  48, 72,    0, 848},
    {12, 48,   0,  384, 72, 352,       8, 136,  56, 0,     8,   0,  56,  70,  120, 112,  68, 136, 192,  40, 56,    0, 312},
    {13, 40,   0,  112, 72,  96,     168, 192, 184, 0,   232, 240, 248, 264,  288, 280, 312, 304, 344,  40, 56,   80, 576},
    {14, 40,   0,  120, 72, 104,     192, 216, 208, 0,   256, 264, 272, 288,  328, 320, 352, 344, 384,  40, 56,   88, 656},
    /* clang-format on */
};

/* Py_Version is as new as 3.11. Before that, a version is known by a function that it added. */
uint32_t python_minor(const struct exports *exports) {
    uint64_t address = exports_find(exports, "Py_Version");

    /* A build with Py_TRACE_REFS has larger objects, and renames this function to say so. */
    if (!exports_find(exports, "PyModule_Create2"))
        return 0;
    if (!address)
        return exports_find(exports, "Py_NewRef") ? 10 : exports_find(exports, "PyFrame_GetBack") ? 9 : 0;

    uint64_t version = memory_word(exports->memory, address);
    bool is_release = (version >> 4 & 0xf) == 0xf;
    return version >> 24 == 3 && is_release ? version >> 16 & 0xff : 0;
}

/* Without the GIL, objects have another header and each thread has its own instructions. */
static bool take_published(struct python_layout *layout, const struct memory *memory, uint64_t runtime) {
    uint32_t *members[] = {
        &layout->runtime_interpreter, &layout->interpreter_gil, &layout->interpreter_threads,
        &layout->interpreter_sys,     &layout->thread_next,     &layout->thread_handle,
        &layout->thread_frame,        &layout->frame_back,      &layout->frame_code,
        &layout->frame_instruction,   &layout->frame_owner,     &layout->code_name,
        &layout->code_file,           &layout->code_first_line, &layout->code_lines,
        &layout->code_instructions,   &layout->interpreter_gc,  &layout->gc_collecting,
    };
    struct {
        char cookie[8];
        uint64_t version, is_free_threaded;
    } header;

    memory_read(memory, runtime, &header, sizeof(header));
    for (size_t i = 0; i < ELEMENTSOF(members); i++)
        *members[i] = (uint32_t)memory_word(memory, runtime + *members[i]);
    /* What is published is the newest interpreter, and the main one comes next. */
    layout->runtime_interpreter += sizeof(uint64_t);
    return memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) == 0 && !header.is_free_threaded;
}

static bool fits_in_heads(const struct python_layout *layout) {
    const uint32_t offsets[] = {layout->frame_back,      layout->frame_code, layout->frame_instruction,
                                layout->frame_owner,     layout->code_name,  layout->code_file,
                                layout->code_first_line, layout->code_lines, layout->code_instructions};

    for (size_t i = 0; i < ELEMENTSOF(offsets); i++)
        if (offsets[i] > PYTHON_HEAD_SIZE - sizeof(uint64_t))
            return false;
    return layout->minor < 11 || layout->code_instructions > layout->code_lines + 2 * sizeof(uint64_t);
}

int python_layout_of(struct python_layout *ret, uint32_t minor, const struct memory *memory,
                     uint64_t runtime) {
    if (minor < PYTHON_MINOR_OLDEST || minor > PYTHON_MINOR_NEWEST)
        return -ENOTSUP;

    struct python_layout layout = layouts[minor - PYTHON_MINOR_OLDEST];
    if ((minor >= MINOR_PUBLISHING && !take_published(&layout, memory, runtime)) || !fits_in_heads(&layout))
        return -ENOTSUP;
    *ret = layout;
    return 0;
}
