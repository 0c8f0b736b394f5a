# SPDX-License-Identifier: Apache-2.0

TESTS += tests/system/test_import.py tests/system/test_sys_trace.py
