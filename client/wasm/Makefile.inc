# SPDX-License-Identifier: Apache-2.0

if HAVE_WASM
nrt_tracectl_SOURCES += client/wasm/symbols.h
endif
