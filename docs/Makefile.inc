# SPDX-License-Identifier: Apache-2.0

# tools/generate-manual.py makes these, and they are committed so that a build needs no Markdown tool.
dist_man_MANS = \
	docs/man/libnrt-sys-trace.3 \
	docs/man/libnrt-trace.3 \
	docs/man/nrt-slurm-diagnose.1 \
	docs/man/nrt-slurm-watch.1 \
	docs/man/nrt-trace-socket.7 \
	docs/man/nrt-tracectl.1 \
	docs/man/nrt-traced.8 \
	docs/man/nrt-traced.conf.5
if HAVE_WASM
dist_man_MANS += docs/man/nrt-wasm-run.1
endif

PRODUCER_CALLS = attach close cost emit enabled instant intern mark mark_start mark_step mark_stop open set_worker_gid start stop write

install-data-hook:
	for call in $(PRODUCER_CALLS); do ln -sf libnrt-trace.3 "$(DESTDIR)$(man3dir)/nrtt_$$call.3"; done

uninstall-hook:
	for call in $(PRODUCER_CALLS); do rm -f "$(DESTDIR)$(man3dir)/nrtt_$$call.3"; done
