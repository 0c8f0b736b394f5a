# SPDX-License-Identifier: Apache-2.0

if HAVE_WASM
noinst_LTLIBRARIES += libwasm.la
libwasm_la_LIBADD = $(DW_LIBS) -liberty
libwasm_la_SOURCES = \
	client/wasm/allocators.c \
	client/wasm/allocators.h \
	client/wasm/debug-image.c \
	client/wasm/debug-image.h \
	client/wasm/debug-info.c \
	client/wasm/debug-info.h \
	client/wasm/demangle.c \
	client/wasm/demangle.h \
	client/wasm/host-costs.c \
	client/wasm/host-costs.h \
	client/wasm/instruction.c \
	client/wasm/instruction.h \
	client/wasm/instrument.c \
	client/wasm/instrument.h \
	client/wasm/module.c \
	client/wasm/module.h \
	client/wasm/names.c \
	client/wasm/names.h \
	client/wasm/options.h \
	client/wasm/reader.c \
	client/wasm/reader.h \
	client/wasm/rewrite-code.c \
	client/wasm/rewrite-inlines.c \
	client/wasm/rewrite-leaves.c \
	client/wasm/rewrite.h \
	client/wasm/first-pass.c \
	client/wasm/symbols.c \
	client/wasm/symbols.h \
	client/wasm/writer.c \
	client/wasm/writer.h

# The scripts load one another, so they stay together, and nrt-wasm-run is a link to one of them.
wasmdir = $(pkgdatadir)/wasm
nodist_wasm_DATA = $(WASM_NODE_FILES:%=wasm/%)
nodist_wasm_SCRIPTS = wasm/run.cjs
bin_SCRIPTS = nrt-wasm-run
CLEANFILES += $(nodist_wasm_DATA) $(nodist_wasm_SCRIPTS) nrt-wasm-run

wasm/%.cjs: client/wasm/node/%.cjs config.h
	$(AM_V_GEN)$(MKDIR_P) wasm && sed 's|@VERSION[@]|$(VERSION)|' $< >$@.new && \
		{ test $* != run || chmod +x $@.new; } && mv $@.new $@

nrt-wasm-run: wasm/run.cjs $(nodist_wasm_DATA)
	$(AM_V_GEN)ln -sf wasm/run.cjs $@ && touch $@

install-exec-hook:
	ln -sfr '$(DESTDIR)$(wasmdir)/run.cjs' '$(DESTDIR)$(bindir)/nrt-wasm-run'
endif

WASM_NODE_FILES = arguments.cjs fold-code.cjs fold.cjs guard.cjs log.cjs outline.cjs output.cjs preload.cjs \
	workers.cjs
EXTRA_DIST += client/wasm/node
