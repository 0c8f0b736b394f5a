# SPDX-License-Identifier: Apache-2.0

include analysis/model/Makefile.inc
include analysis/trace/Makefile.inc
include analysis/read/Makefile.inc
include analysis/judge/Makefile.inc
include analysis/explain/Makefile.inc
include analysis/account/Makefile.inc
