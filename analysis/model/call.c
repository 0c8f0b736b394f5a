/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/call.h"

#include "common/base/hash.h"

#include <errno.h>

/* The key is the caller's address, and then the frame's line of the stack's text. */
struct shared_call {
    struct call_path call;
    size_t references;
    UT_hash_handle hh;
    char key[];
};

/* A job may send any stacks. Past this, new ones end at their innermost frame that is known. */
#define CALL_BYTES_MAX (64 * MIB)

static struct shared_call *calls;
static size_t call_bytes;
static uint64_t last_serial;

const struct call_path *call_ref(const struct call_path *call) {
    if (call)
        ((struct shared_call *)call)->references++;
    return call;
}

void call_unref(const struct call_path *call) {
    for (struct shared_call *shared; (shared = (struct shared_call *)call) && --shared->references == 0;) {
        call = call->caller;
        call_bytes -= sizeof(*shared) + shared->hh.keylen;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the table. */
        HASH_DELETE(hh, calls, shared);
        free(shared);
    }
}

static struct shared_call *add(const struct call_path *caller, const char *key, size_t size) {
    CLEANUP(freep) struct shared_call *shared = calloc(1, sizeof(*shared) + size);

    if (!shared)
        return NULL;
    memcpy(shared->key, key, size);
    HASH_ADD_KEYPTR(hh, calls, shared->key, size, shared);
    if (!HASH_ADDED(shared))
        return NULL;
    call_bytes += sizeof(*shared) + size;
    shared->call =
        (struct call_path){call_ref(caller), .depth = caller ? caller->depth + 1 : 1, ++last_serial};
    stack_next(&(struct text){shared->key + sizeof(void *), size - sizeof(void *)}, &shared->call.frame);
    return TAKE_PTR(shared);
}

static const struct call_path *callee_of(const struct call_path *caller, struct text line) {
    char key[sizeof(void *) + STACK_SIZE_MAX];
    size_t size = MIN(sizeof(void *) + line.size, sizeof(key));
    struct shared_call *shared;

    memcpy(key, &caller, sizeof(void *));
    memcpy(key + sizeof(void *), line.data, size - sizeof(void *));
    HASH_FIND(hh, calls, key, size, shared);
    if (!shared && call_bytes < CALL_BYTES_MAX)
        shared = add(caller, key, size);
    return call_ref((const struct call_path *)shared);
}

static struct text take_outermost(struct text *stack) {
    const char *end = stack->data + stack->size, *before = memrchr(stack->data, '\n', stack->size - 1);

    stack->size = before ? (size_t)(before + 1 - stack->data) : 0;
    return text_between(stack->data + stack->size, end);
}

int call_from_stack(struct text stack, const struct call_path **ret) {
    const struct call_path *call = NULL;

    while (stack.size > 0) {
        const struct call_path *callee = callee_of(call, take_outermost(&stack));

        if (!callee && call_bytes >= CALL_BYTES_MAX)
            break;
        call_unref(call);
        if (!(call = callee))
            return -ENOMEM;
    }
    *ret = call;
    return 0;
}

void call_to_stack(const struct call_path *call, struct buffer *stack) {
    while (call && stack_append(stack, &call->frame))
        call = call->caller;
}
