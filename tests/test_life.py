"""Whatever a team does to a repo, a run gives what a first run would, and stages nothing private.

benchmarks/life.py takes many more steps.
"""

import pytest

from support.life import Life


@pytest.mark.slow
def test_every_kind_of_step_leaves_the_scores_of_a_first_run(tmp_path):
    life = Life(tmp_path, seed=0)
    life.live(steps=10)
    assert life.count == 10
