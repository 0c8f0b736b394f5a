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
	client/wasm/instruction.c \
	client/wasm/instruction.h \
	client/wasm/instrument.c \
	client/wasm/instrument.h \
	client/wasm/module.c \
	client/wasm/module.h \
	client/wasm/reader.c \
	client/wasm/reader.h \
	client/wasm/rewrite-code.c \
	client/wasm/rewrite.h \
	client/wasm/symbols.c \
	client/wasm/symbols.h \
	client/wasm/writer.c \
	client/wasm/writer.h

nrt_tracectl_LDADD += libwasm.la libcore.la
nrt_tracectl_SOURCES += client/wasm/verb.c

bin_SCRIPTS = nrt-wasm-run
nrt-wasm-run: client/wasm/nrt-wasm-run.js
	$(AM_V_GEN)$(INSTALL_SCRIPT) $(srcdir)/client/wasm/nrt-wasm-run.js $@
CLEANFILES += nrt-wasm-run
endif

EXTRA_DIST += client/wasm/nrt-wasm-run.js
