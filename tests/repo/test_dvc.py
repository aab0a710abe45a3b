"""Plain DVC commands, each stage in a process of its own."""

import json
from types import SimpleNamespace

import psutil
import pytest

from evenhand.repo.dvc.pipeline import is_forced
from support.studies import SAMPLES, new_calls


@pytest.mark.slow
def test_dvc_repro_runs_once_and_never_passes_off_old_results(study, server):
    study.evenhand("compose").exits(0)
    study.commit()
    assert "few-shot is better" in study.call("dvc", "repro").exits(0).text
    assert len(new_calls(server)) == 60
    assert "up to date" in study.call("dvc", "repro").exits(0).text

    frozen = "out/frozen/arms/few-shot/prompts.jsonl"
    study.edit(frozen, "Vienna", "Viennb")
    assert "input_mismatch" in study.evenhand("stage", "generate", "few-shot").exits(2).text
    study.call("dvc", "repro").exits(0)
    assert "Viennb" not in study.read(frozen)
    assert study.report["level"] == "ok"
    assert server.calls == []

    study.call("dvc", "repro", "--force", "--single-item", "generate@few-shot").exits(0)
    assert len(new_calls(server)) == 30

    study.edit("conf/decoding/greedy.yaml", "temperature: 0 ", "temperature: 1 ")
    ran = study.call("dvc", "repro")
    assert ran.code != 0
    assert "conf/ has changed" in ran.text
    assert not (study.root / "out/report").exists()


@pytest.mark.slow
def test_dvc_experiments_compose_overrides_and_show_each_arm_s_score(here, study, server):
    here("run").exits(0)
    study.commit()
    new_calls(server)
    study.call(
        "dvc", "exp", "run", "-S", "arms=[zero-shot,few-shot,plain]", "-S", "judge=contains"
    ).exits(0)
    assert sorted(call.text for call in server.calls) == sorted(s["prompt"] for s in SAMPLES[:30])
    shown = study.call("dvc", "exp", "show", "--csv").exits(0).text.splitlines()[0]
    assert all(f"score.{arm}" in shown for arm in ("zero-shot", "few-shot", "plain"))
    changes = json.loads(study.call("dvc", "metrics", "diff", "--json").exits(0).text)
    (score,) = (
        one for key, one in changes["out/report/metrics.json"].items() if key == "score.zero-shot"
    )
    assert (round(score["old"], 2), score["new"]) == (0.33, 1)
    study.call("dvc", "plots", "show").exits(0)
    drawn = study.read("dvc_plots/index.html")
    assert all(part in drawn for part in ('"arm": "few-shot"', '"high": "1.0"', "95% interval"))


@pytest.mark.slow
def test_queued_experiments_take_own_keys_and_do_not_amend_one_another(here, study):
    here("compose").exits(0)
    study.commit()
    keys = ("+own_keys=[train]", "+train.lr=0.1", "samples.limit=6,8")
    study.call("dvc", "exp", "run", "--queue", *(f"-S{key}" for key in keys)).exits(0)
    said = study.call("dvc", "exp", "run", "--run-all").exits(0).text
    assert all(f"N = {n} of {n}" in said for n in (6, 8))
    assert "protocol_amended" not in said


def test_a_stage_of_the_user_s_own_runs_under_evenhand_run(here, study):
    own = "  copy: {cmd: cp out/report/report.md kept.md, deps: [out/report], outs: [kept.md]}\n"
    study.edit("dvc.yaml", "stages:\n", f"stages:\n{own}")
    here("run").exits(0)
    assert "few-shot is better" in study.read("kept.md")


def test_dvc_repro_puts_new_samples_under_dvc(here, study):
    study.commit()
    study.write_rows("data/mine.jsonl", SAMPLES[:6])
    here("compose", "samples.store=dvc", "samples.path=data/mine.jsonl").exits(0)
    study.call("dvc", "repro", "freeze").exits(0)
    study.commit()
    assert study.call("git", "ls-files", "data/mine*").text == "data/mine.jsonl.dvc\n"
    assert "up to date" in study.call("dvc", "status", "freeze").text


@pytest.mark.parametrize(
    ("command", "forced"),
    [
        ("python bin/dvc exp run -nfirst", False),
        ("python bin/dvc exp run -Sjudge=f", False),
        ("python bin/dvc exp run -fnfirst", True),
        ("python -m dvc repro -sf score", True),
        ("dvc -q repro --force", True),
        ("dvc repro --force-d", None),
        ("dvc repro --of-a-later-version -f", True),
    ],
)
def test_only_dvcs_own_force_flag_makes_fresh_calls(monkeypatch, command, forced):
    parent = SimpleNamespace(cmdline=command.split)
    monkeypatch.setattr(psutil.Process, "parents", lambda _: [parent])
    assert is_forced() is forced
