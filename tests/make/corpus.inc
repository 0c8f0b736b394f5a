# SPDX-License-Identifier: Apache-2.0

EXTRA_DIST += \
	tests/corpus/cases.py \
	tests/corpus/engine.py \
	tests/corpus/events.py \
	tests/corpus/files.py \
	tests/corpus/run \
	tests/corpus/score.py \
	tests/corpus/shapes.py \
	tests/corpus/slow.py \
	tests/corpus/stops.py

TESTS += tests/corpus/test_corpus.py tests/corpus/test_invariance.py tests/system/test_simulate.py
