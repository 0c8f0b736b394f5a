# SPDX-License-Identifier: Apache-2.0

if HAVE_WASM
TESTS += tests/system/test_wasm.py
endif
