# SPDX-License-Identifier: Apache-2.0

noinst_LTLIBRARIES += libconnection.la
libconnection_la_SOURCES = client/connection/connection.c client/connection/connection.h
