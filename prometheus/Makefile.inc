# SPDX-License-Identifier: Apache-2.0

prometheusdir = $(pkgdatadir)/prometheus
dist_prometheus_DATA = prometheus/alerts.yml prometheus/prometheus.yml
