# SPDX-License-Identifier: Apache-2.0

# The parts that need no loop, and so can be fuzzed.
noinst_LTLIBRARIES += libstore.la
libstore_la_LIBADD = $(SYSTEMD_LIBS) $(INIH_LIBS)
libstore_la_SOURCES = \
	daemon/base/config.c \
	daemon/base/config.h \
	daemon/base/counters.h \
	daemon/base/log.c \
	daemon/base/log.h \
	daemon/feed/feed.c \
	daemon/feed/feed.h \
	daemon/feed/host-time.c \
	daemon/feed/host-time.h \
	daemon/feed/span-finder.c \
	daemon/feed/span-finder.h \
	daemon/server/request.c \
	daemon/server/request.h \
	daemon/store/admit.c \
	daemon/store/cursor.c \
	daemon/store/cursor.h \
	daemon/store/describe.c \
	daemon/store/describe.h \
	daemon/store/ending.c \
	daemon/store/ending.h \
	daemon/store/facts.c \
	daemon/store/facts.h \
	daemon/store/mark.c \
	daemon/store/mark.h \
	daemon/store/origin.c \
	daemon/store/origin.h \
	daemon/store/presence.c \
	daemon/store/presence.h \
	daemon/store/producer.c \
	daemon/store/producer.h \
	daemon/store/quota.c \
	daemon/store/quota.h \
	daemon/store/restore.c \
	daemon/store/restore.h \
	daemon/store/scan.c \
	daemon/store/scan.h \
	daemon/store/state.c \
	daemon/store/state.h \
	daemon/store/store.c \
	daemon/store/worth.c \
	daemon/store/worth.h \
	daemon/store/store.h

bin_PROGRAMS += nrt-traced
nrt_traced_LDADD = libstore.la $(COMMON_LIBS) $(UV_LIBS) $(MHD_LIBS)
nrt_traced_SOURCES = \
	daemon/commands/costs.c \
	daemon/commands/cursors.c \
	daemon/commands/fetch.c \
	daemon/commands/follow.c \
	daemon/commands/history.c \
	daemon/commands/metrics.c \
	daemon/commands/reading.c \
	daemon/commands/reading.h \
	daemon/commands/records.c \
	daemon/commands/records.h \
	daemon/commands/snapshot.c \
	daemon/commands/status.c \
	daemon/daemon.h \
	daemon/loop/listener.c \
	daemon/loop/listener.h \
	daemon/loop/timer.c \
	daemon/loop/timer.h \
	daemon/loop/watch.c \
	daemon/loop/watch.h \
	daemon/history/recorder.c \
	daemon/history/recorder.h \
	daemon/history/history-dir.c \
	daemon/history/history-dir.h \
	daemon/history/stops.c \
	daemon/history/stops.h \
	daemon/main.c \
	daemon/monitor/driver.c \
	daemon/monitor/driver.h \
	daemon/monitor/exits.c \
	daemon/monitor/exits.h \
	daemon/monitor/figures.c \
	daemon/monitor/figures.h \
	daemon/monitor/http.c \
	daemon/monitor/http.h \
	daemon/monitor/incident.c \
	daemon/monitor/incident.h \
	daemon/monitor/latency.c \
	daemon/monitor/latency.h \
	daemon/monitor/meter.c \
	daemon/monitor/meter.h \
	daemon/monitor/monitor.c \
	daemon/monitor/monitor.h \
	daemon/monitor/page.c \
	daemon/monitor/page.h \
	daemon/monitor/prometheus.c \
	daemon/monitor/snapshot.c \
	daemon/monitor/snapshot.h \
	daemon/monitor/sysfs.c \
	daemon/monitor/sysfs.h \
	daemon/server/claim.c \
	daemon/server/claim.h \
	daemon/server/client.c \
	daemon/server/client.h \
	daemon/server/command.c \
	daemon/server/command.h \
	daemon/server/link.c \
	daemon/server/link.h \
	daemon/server/sockets.c \
	daemon/server/sockets.h \
	daemon/service.c \
	daemon/service.h \
	daemon/spool/archive.c \
	daemon/spool/archive.h \
	daemon/spool/evidence.c \
	daemon/spool/evidence.h \
	daemon/spool/folder.c \
	daemon/spool/folder.h \
	daemon/spool/spool.c \
	daemon/spool/spool.h
