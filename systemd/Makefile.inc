# SPDX-License-Identifier: Apache-2.0

dist_systemdunit_DATA = systemd/nrt-traced.socket systemd/nrt-traced-producer.socket systemd/nrt-traced-user.socket
systemdunit_DATA = systemd/nrt-traced.service
dist_sysusers_DATA = systemd/nrt-trace.conf
EXTRA_DIST += systemd/nrt-traced.service.in systemd/nrt-traced.conf systemd/packaged.sed
CLEANFILES += systemd/nrt-traced.service

systemd/nrt-traced.service: systemd/nrt-traced.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && $(SED) 's|[@]bindir@|$(bindir)|' $(srcdir)/systemd/nrt-traced.service.in >$@

# Settings that someone has changed outlast both an upgrade and an uninstall.
installed_settings = $(DESTDIR)$(sysconfdir)/nrt-trace/nrt-traced.conf

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/nrt-trace'
	test -e '$(installed_settings)' || $(INSTALL_DATA) $(srcdir)/systemd/nrt-traced.conf '$(installed_settings)'

uninstall-local:
	if cmp -s $(srcdir)/systemd/nrt-traced.conf '$(installed_settings)'; then rm '$(installed_settings)'; fi
