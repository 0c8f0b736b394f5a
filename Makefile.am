# SPDX-License-Identifier: Apache-2.0
# One make for the whole tree. Each folder lists its own files in its Makefile.inc.

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/include \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLIBDIR='"$(libdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	$(UV_CFLAGS) $(SYSTEMD_CFLAGS) $(ZSTD_CFLAGS) $(ZLIB_CFLAGS) $(INIH_CFLAGS) $(MHD_CFLAGS) $(DW_CFLAGS) $(UTHASH_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden -fno-plt -ffunction-sections -fdata-sections \
	-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wwrite-strings -Wno-format-nonliteral $(WERROR)
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed -Wl,-z,now
# For a library in a workload's process: its threads and fork handlers must outlive a dlclose().
LINK_FOR_WORKLOAD = $(AM_LDFLAGS) -Wl,-z,nodelete

bin_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
dist_pkgdata_DATA =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
noinst_PROGRAMS =
pkgconfig_DATA =
pkginclude_HEADERS =
pkglib_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST = LICENSE NEWS.md README.md debian deploy/helm deploy/image dev docs rpm tools
EXTRA_PROGRAMS =
TESTS =

include common/Makefile.inc
include common/trace/Makefile.inc
include analysis/Makefile.inc
include history/Makefile.inc
include client/producer/Makefile.inc
include client/python/Makefile.inc
include client/connection/Makefile.inc
include client/ctl/Makefile.inc
include client/relay/Makefile.inc
include client/sys-trace/Makefile.inc
include client/tree/Makefile.inc
include client/wasm/Makefile.inc
include client/ctl/wasm/Makefile.inc
include daemon/Makefile.inc
include systemd/Makefile.inc
include deploy/grafana/Makefile.inc
include deploy/prometheus/Makefile.inc
include deploy/slurm/Makefile.inc
include shell-completion/Makefile.inc
include docs/Makefile.inc
include tests/Makefile.inc
include tests/bench/Makefile.inc

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +
	$(MKDIR_P) '$(distdir)/build-aux/uthash'
	cp $$($(CC) $(UTHASH_CFLAGS) $(CPPFLAGS) -M -include uthash.h -include utlist.h -xc /dev/null | \
		grep -oE '[^ ]*/ut(hash|list)\.h') '$(distdir)/build-aux/uthash'

print-tarball:
	@echo $(DIST_ARCHIVES)

.PHONY: print-tarball
