/* SPDX-License-Identifier: Apache-2.0 */
#include "client/wasm/demangle.h"

#include "common/base/buffer.h"

#include <setjmp.h>

/* libiberty.h would declare basename() anew. Debian keeps the header in a folder, and Fedora does not. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* Back references let a short symbol stand for a name of any length. */
#define DEMANGLED_MAX (16 * KIB)

struct sink {
    struct buffer *out;
    jmp_buf too_long;
};

typedef int (*demangler)(const char *symbol, int options, demangle_callbackref callback, void *context);

static void collect(const char *data, size_t size, void *context) {
    struct sink *sink = context;

    if (sink->out->size + size > DEMANGLED_MAX)
        longjmp(sink->too_long, 1);
    buffer_append(sink->out, (struct text){data, size});
}

static bool try_demangler(demangler run, const char *symbol, struct buffer *out) {
    struct sink sink = {.out = out};

    buffer_clear(out);
    if (setjmp(sink.too_long) != 0)
        return false;
    return run(symbol, DMGL_PARAMS | DMGL_ANSI, collect, &sink) && out->size > 0 && !out->failed;
}

/* wasm-ld takes a legacy Rust symbol for C++, and writes "_$LT$T$GT$::f::h0123456789abcdef" in the name
 * section. Mangling that again lets the Rust demangler finish the job, or reject it. */
static bool try_half_demangled(const char *name, struct buffer *out) {
    CLEANUP(buffer_release) struct buffer symbol = {0};
    struct text path = {name, strcspn(name, " ")}, part;

    buffer_append(&symbol, TEXT("_ZN"));
    while (text_split(&path, ':', &part))
        if (part.size > 0)
            buffer_printf(&symbol, "%zu%.*s", part.size, TEXT_ARG(part));
    buffer_append(&symbol, TEXT("E\0"));
    return !symbol.failed && try_demangler(rust_demangle_callback, symbol.data, out);
}

char *demangle(struct text name) {
    CLEANUP(buffer_release) struct buffer out = {0};
    CLEANUP(freep) char *symbol = strndup(name.data, name.size);

    if (!symbol)
        return NULL;
    /* Rust goes first, because its legacy symbols are valid C++ too. */
    if (try_demangler(rust_demangle_callback, symbol, &out) ||
        try_demangler(cplus_demangle_v3_callback, symbol, &out) || try_half_demangled(symbol, &out))
        return strndup(out.data, out.size);
    return TAKE_PTR(symbol);
}
