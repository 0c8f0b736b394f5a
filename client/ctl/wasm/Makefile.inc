# SPDX-License-Identifier: Apache-2.0

if HAVE_WASM
nrt_tracectl_LDADD += libwasm.la libcore.la $(YAJL_LIBS)
nrt_tracectl_SOURCES += \
	client/ctl/wasm/instrument.c \
	client/ctl/wasm/instrument.h \
	client/ctl/wasm/profile.c
endif
