"""Hydra's habits, and several studies in one folder."""

import pytest

from evenhand.config.sweeps import runs_of
from evenhand.core.errors import InputError
from support.studies import new_calls


def test_what_an_arm_may_hold_becomes_a_grid_and_the_rest_runs_in_turn():
    assert runs_of(["decoding.seed=range(1,3)", "judge=a,b", "question=Is it (so)?"]) == [
        ["varies=[decoding.seed]", judge, "question=Is it (so)?", "grid={decoding:{seed:[1,2]}}"]
        for judge in ("judge=a", "judge=b")
    ]


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("decoding.seed=interval(0,1)", "needs its values"),
        ("decoding.seed=range(0,100000000)", "1,000 values"),
        ("samples.seed=range(0,101)", "over 100 runs"),
    ],
)
def test_a_sweep_with_no_end_is_refused(override, said):
    with pytest.raises(InputError, match=said):
        runs_of([override])


def test_a_sweep_keeps_each_runs_report(here, study):
    here("run", "-m", "prompt=zero-shot,few-shot", "judge=exact,contains").exits(0, 1)
    assert list(study.report["arms"]) == ["zero-shot", "few-shot"]
    first, second = sorted(study.root.glob("multirun/*/*/*/report.md"))
    assert first.read_text() != second.read_text()


def test_a_typo_late_in_a_sweep_stops_it_before_any_call(here, server):
    assert 'Did you mean "contains"' in here("run", "-m", "judge=exact,contians").exits(3).text
    assert server.calls == []


def test_cfg_job_prints_the_config_and_runs_nothing(here, study, server):
    before = study.read("params.yaml")
    assert "  limit: 7\n" in here("run", "--cfg", "job", "samples.limit=7").exits(0).text
    assert (server.calls, study.read("params.yaml")) == ([], before)


def test_each_study_keeps_its_report_and_going_back_makes_no_call(here, study, server):
    here("run").exits(0)
    here("run", "name=second", "arms=[plain,step-by-step]").exits(0, 1)
    new_calls(server)
    here("run").exits(0)
    assert server.calls == []
    assert "step-by-step" in study.read("reports/second/report.md")
    assert all(name in study.read("reports/index.html") for name in ("second", "one-word-answers"))
