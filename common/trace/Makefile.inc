# SPDX-License-Identifier: Apache-2.0

# It needs libjson.la, libcore.la and libc alone, so the relay can link it too.
noinst_LTLIBRARIES += libreader.la
libreader_la_SOURCES = \
	common/trace/compact.c \
	common/trace/compact.h \
	common/trace/lexer.c \
	common/trace/lexer.h \
	common/trace/pattern.h \
	common/trace/reader.c \
	common/trace/reader.h \
	common/trace/normalise.c \
	common/trace/normalise.h
