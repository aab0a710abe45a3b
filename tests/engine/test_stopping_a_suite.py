"""An early stop in a study of several tasks."""

import pandas as pd
import pytest

import evenhand
from support.drafts import Drafts, adder, numbers_sent, sums


def test_a_suite_stops_early_with_every_task_in_its_share(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = adder
    tasks = {
        name: {"samples": {"path": pd.DataFrame(sums(numbers))}}
        for name, numbers in (("small", range(100)), ("large", range(100, 400)))
    }
    config = Drafts(server).config("Careful", tasks=tasks, metric={"stop_early": True})
    report = evenhand.run(config | {"samples": {}}).report
    assert report.stopped.n < report.stopped.of == 400 and report.decision.choose == "new"
    assert len(server.calls) == 2 * report.stopped.n
    small = sum(n < 100 for n in numbers_sent(server))
    assert report.tasks["small"].n == small == pytest.approx(report.stopped.n / 4, abs=1)
    own = [task.arms["old"].score for task in report.tasks.values()]
    assert report.arms["old"].score == pytest.approx(sum(own) / 2)
    assert evenhand.run(config | {"samples": {}}).report.comparisons == report.comparisons
    assert server.calls == []
