# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/tree/format-folded.c \
	client/ctl/tree/format-json.c \
	client/ctl/tree/format-svg.c \
	client/ctl/tree/format-table.c \
	client/ctl/tree/format.c \
	client/ctl/tree/format.h \
	client/ctl/tree/module.c \
	client/ctl/tree/module.h \
	client/ctl/tree/show.c \
	client/ctl/tree/show.h \
	client/ctl/tree/source-costs.c \
	client/ctl/tree/source-costs.h \
	client/ctl/tree/source-samples.c \
	client/ctl/tree/source-spans.c \
	client/ctl/tree/source.h \
	client/ctl/tree/tree.c

# Each flame graph carries its script, so the program holds it as a string.
client/ctl/tree/flame-graph-script.c: client/ctl/tree/flame-graph.js
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { echo 'const char flame_graph_script[] ='; \
		sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $<; echo ';'; } >$@
nodist_nrt_tracectl_SOURCES = client/ctl/tree/flame-graph-script.c
CLEANFILES += client/ctl/tree/flame-graph-script.c
EXTRA_DIST += client/ctl/tree/flame-graph.js
