# SPDX-License-Identifier: Apache-2.0

slurmdir = $(pkgdatadir)/slurm
slurm_DATA = deploy/slurm/common.sh deploy/slurm/spank.c
slurm_SCRIPTS = deploy/slurm/epilog deploy/slurm/task-prolog
slurmbindir = $(bindir)
slurmbin_SCRIPTS = deploy/slurm/nrt-slurm-diagnose deploy/slurm/nrt-slurm-watch
enrootdir = $(sysconfdir)/enroot/mounts.d
enroot_DATA = deploy/slurm/50-nrt-trace.fstab

SLURM_FILES = $(enroot_DATA) $(slurm_DATA) $(slurm_SCRIPTS) $(slurmbin_SCRIPTS)
EXTRA_DIST += $(SLURM_FILES:=.in)
CLEANFILES += $(SLURM_FILES)

$(SLURM_FILES): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|[@]bindir@|$(bindir)|' -e 's|[@]pkgdatadir@|$(pkgdatadir)|g' \
		-e 's|[@]pkglibdir@|$(pkglibdir)|g' -e 's|[@]sysconfdir@|$(sysconfdir)|' $< >$@
