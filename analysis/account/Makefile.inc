# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/account/account.c \
	analysis/account/account.h \
	analysis/account/books.c \
	analysis/account/books.h \
	analysis/account/claims.c \
	analysis/account/claims.h \
	analysis/account/closing.c \
	analysis/account/core-time.c \
	analysis/account/core-time.h \
	analysis/account/books-private.h
