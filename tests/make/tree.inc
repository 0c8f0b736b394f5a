# SPDX-License-Identifier: Apache-2.0

TESTS += tests/system/test_tree.py
