# SPDX-License-Identifier: Apache-2.0
"""A small sample of the corpus. `tests/corpus/run` scores many more jobs."""

import pytest
from score import RIGHT, SETS, judge, missed_targets, plan


@pytest.mark.parametrize("faults", SETS)
def test_the_verdicts_meet_the_targets(faults):
    results = [judge(*job) for job in plan(60, seed=1, faults=SETS[faults])]
    assert not missed_targets(results), [result for result in results if result.mark != RIGHT]
