# SPDX-License-Identifier: Apache-2.0

TESTS += tests/system/test_reports.py
EXTRA_DIST += tests/system/script.py
