# SPDX-License-Identifier: Apache-2.0
AC_PREREQ([2.69])
AC_INIT([nrt-trace], [1.2.0])
AC_CONFIG_SRCDIR([common/shm/ring.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

PKG_CHECK_MODULES([UV], [libuv >= 1.42])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd >= 249])
PKG_CHECK_MODULES([YAJL], [yajl >= 2.1])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([MHD], [libmicrohttpd >= 0.9.72])

# Amazon Linux 2023 has no uthash, so `make dist` puts its two headers in the tarball. The system's come first.
AC_SUBST([UTHASH_CFLAGS], ["-idirafter $srcdir/build-aux/uthash"])
AC_CHECK_HEADER([uthash.h], [], [AS_IF([test ! -f "$srcdir/build-aux/uthash/uthash.h"],
    [AC_MSG_ERROR([uthash is missing: install uthash-dev, or copy uthash.h and utlist.h to build-aux/uthash/])])])

AC_ARG_ENABLE([wasm],
    [AS_HELP_STRING([--disable-wasm], [leave out WASM profiling, which needs libdw, libelf and libiberty])],
    [], [enable_wasm=auto])
have_wasm=no
AS_IF([test "$enable_wasm" != no],
    [PKG_CHECK_MODULES([DW], [libdw libelf],
        [AC_CHECK_LIB([iberty], [rust_demangle], [have_wasm=yes])], [:])])
AS_IF([test "$enable_wasm$have_wasm" = yesno], [AC_MSG_ERROR([--enable-wasm needs libdw, libelf and libiberty])])
AS_IF([test "$have_wasm" = yes], [AC_DEFINE([HAVE_WASM], [1], [Define to build WASM profiling.])])
AM_CONDITIONAL([HAVE_WASM], [test "$have_wasm" = yes])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_PATH_PROGS([PYTEST], [pytest-3 pytest], [pytest])

# systemd and bash look in these under /usr and /usr/local, whatever libdir is.
AC_ARG_WITH([systemdsystemunitdir],
    [AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [for the units (PREFIX/lib/systemd/system)])],
    [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdunitdir], [$with_systemdsystemunitdir])
AC_SUBST([sysusersdir], ['${prefix}/lib/sysusers.d'])
AC_SUBST([completionsdir], ['${datadir}/bash-completion/completions'])

# Where python3 looks under the prefix, if it does. The build itself needs no Python.
AC_PATH_PROG([PYTHON], [python3], [python3])
AC_ARG_WITH([pythondir],
    [AS_HELP_STRING([--with-pythondir=DIR], [for the Python package (where python3 looks under PREFIX)])], [],
    [with_pythondir='${prefix}'/$("$PYTHON" -c 'import site, sys
prefix = "/usr/local" if sys.argv[[1]] == "NONE" else sys.argv[[1]].rstrip("/")
known = [[path[len(prefix) + 1:] for path in site.getsitepackages() if path.startswith(prefix + "/lib/")]]
print(known[[0]] if known else "lib/python%d.%d/site-packages" % sys.version_info[[:2]])' "$prefix" 2>/dev/null ||
        echo lib/python3/dist-packages)])
AC_SUBST([pythondir], [$with_pythondir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors, as CI does])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([fuzzers],
    [AS_HELP_STRING([--enable-fuzzers], [build the libFuzzer targets; needs clang])])
AM_CONDITIONAL([FUZZERS], [test "$enable_fuzzers" = yes])

AC_CONFIG_FILES([Makefile client/producer/nrt-trace.pc client/sys-trace/nrt-sys-trace.pc])
AC_OUTPUT

AC_MSG_NOTICE([WASM profiling: $have_wasm; unit tests: $have_cmocka])
