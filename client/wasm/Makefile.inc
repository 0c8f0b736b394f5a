# SPDX-License-Identifier: Apache-2.0

if HAVE_WASM
noinst_LTLIBRARIES += libwasm.la
libwasm_la_LIBADD = $(DW_LIBS) -liberty
libwasm_la_SOURCES = \
	client/wasm/debug-image.c \
	client/wasm/debug-image.h \
	client/wasm/debug-info.c \
	client/wasm/debug-info.h \
	client/wasm/demangle.c \
	client/wasm/demangle.h \
	client/wasm/module.c \
	client/wasm/module.h \
	client/wasm/reader.c \
	client/wasm/reader.h \
	client/wasm/symbols.c \
	client/wasm/symbols.h

nrt_tracectl_LDADD += libwasm.la libcore.la
endif
