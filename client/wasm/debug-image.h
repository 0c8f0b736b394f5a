/* SPDX-License-Identifier: Apache-2.0 */
/* libdw reads only ELF, so a module's .debug_* sections are copied into an ELF file in memory. */
#pragma once

#include "client/wasm/module.h"

/* `image` starts empty. */
int debug_image_build(const struct wasm_module *module, struct buffer *image);
