/* SPDX-License-Identifier: Apache-2.0 */
/* The relay is two files. libnrt-trace-relay.so, the stub, is what is preloaded. It must not stop any
 * program, whatever its libc, so it needs no library and no symbol. Where it can, it loads
 * libnrt-trace-hooks.so from its own folder, which is all the rest and may use all of glibc 2.34.
 *
 * The stub exports whatever the hooks export, and jumps to them, or else past them. So a hook takes only
 * integers and pointers, and one that wants its caller's return address gets it.
 *
 * These calls are private to the two files. */
#pragma once

#include "common/base/macro.h"

/* The stub's: as dlsym(), with RTLD_NEXT meaning after the stub. It leaves nothing for dlerror(). */
EXPORT void *nrtt_stub_symbol(void *handle, const char *name);

/* The hooks': runs their exit handlers. They were loaded last, so the loader would do that only after
 * libnrt's destructors. */
EXPORT void nrtt_stub_finish(void);
