# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/explain/wording.c \
	analysis/explain/wording.h
