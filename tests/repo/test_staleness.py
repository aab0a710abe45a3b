"""A change to anything that a score depends on takes effect, or stops the run."""

import pytest

from evenhand.repo.dvc.pipeline import opened_repo
from support.data import ROOT
from support.graded import graded_study, is_judges, sum_in
from support.marks import slow
from support.released import answer
from support.scripted import chat_reply
from support.studies import SAMPLES, new_calls, reader

STRICT = "def mine(sample, reply):\n    return reply.text == sample.reference\n"
LENIENT = STRICT.replace("text ==", "text.removeprefix('It is ').strip('.') ==")
CUT = STRICT.replace("text ==", "text.removeprefix({}).strip('.') ==")


def own_judge(study, source):
    study.write("src/study/own.py", source)
    study.write("conf/judge/own.yaml", "_target_: study.own.mine")
    study.edit("conf/config.yaml", "judge: one-word ", "judge: own ")


def zero_shot(study):
    return round(study.report["arms"]["zero-shot"]["score"], 2)


def editing_midway(server, edit):
    def script(call):
        if len(server.calls) == 20:
            edit()
        return reader(call)

    server.script = script


@pytest.mark.parametrize("command", [("evenhand", "run"), slow(("dvc", "repro"))])
def test_a_judge_that_is_edited_during_the_calls_does_not_score(here, study, server, command):
    own_judge(study, STRICT)
    here("compose").exits(0)
    study.commit()
    editing_midway(server, lambda: study.write("src/study/own.py", LENIENT))
    ran = study.call(*command)
    assert ran.code > 1
    assert "src/study/own.py changed while the study was running" in ran.text
    assert not (study.root / "out/report").exists()
    study.evenhand("run").exits(0, 1)
    assert (zero_shot(study), len(server.calls)) == (1, 60)


@pytest.mark.parametrize(
    ("name", "text"),
    [("conf/prompts/few-shot.j2", "Say: {{ prompt }}"), ("data/samples.jsonl", '{"prompt": "?"}')],
)
def test_an_input_that_is_edited_during_the_calls_stops_the_run(here, study, server, name, text):
    editing_midway(server, lambda: study.write(name, text))
    assert f"{name} changed while the study was running" in here("run").exits(3).text


OUTSIDE = {
    "a constant beside it": (
        "from study.words import LEAD\n" + CUT.format("LEAD"),
        ("src/study/words.py", "LEAD = '{}'"),
    ),
    "another package": (
        CUT.format("LEAD").replace("    return", "    from shared.words import LEAD\n    return"),
        ("src/shared/words.py", "LEAD = '{}'"),
    ),
    "a file read on import": (
        "LEAD = open('lead.txt').read()\n" + CUT.format("LEAD"),
        ("lead.txt", "{}"),
    ),
    "a file read for one sample": (
        "from pathlib import Path\n"
        + CUT.format("Path('data/lead.txt').read_text() if 'It is' in reply.text else ''"),
        ("data/lead.txt", "{}"),
    ),
}


@pytest.mark.parametrize(
    "what", [slow(one) if one.startswith("a file") else one for one in OUTSIDE]
)
def test_what_a_judge_imports_or_reads_takes_effect_and_is_an_amendment(here, study, server, what):
    source, (name, content) = OUTSIDE[what]
    own_judge(study, source)
    study.write(name, content.format("Well,"))
    here("run").exits(0)
    assert zero_shot(study) == 0.33
    assert "Scored" not in here("run").exits(0).text

    study.write(name, content.format("It is "))
    if name.endswith(".txt"):
        study.call("dvc", "repro").exits(0)
    else:
        here("run").exits(1)
    assert (zero_shot(study), len(server.calls)) == (1, 60)
    assert study.report["amendments"][0]["changes"] == [f"judge: {name} changed"]


@pytest.mark.slow
def test_a_constant_that_a_checker_imports_runs_its_arm_again(here, study, server):
    study.write("src/study/words.py", "MOST = 1")
    study.write(
        "src/study/own.py",
        "from study.words import MOST\n"
        "def short(sample, reply):\n    return len(reply.text.split()) <= MOST",
    )
    run = ("run", "strategy={name:reask,n:2,checker:{_target_:study.own.short}}")
    here(*run).exits(0, 1)
    assert study.results("zero-shot")[1]["calls"] == 2
    study.write("src/study/words.py", "MOST = 100")
    here(*run).exits(0, 1)
    assert study.results("zero-shot")[1]["calls"] == 1


@pytest.mark.slow
def test_plain_dvc_notices_a_file_outside_data(here, study):
    study.write_rows(
        "../theirs.jsonl", ({"prompt": one["prompt"], "output": "no"} for one in SAMPLES[:30])
    )
    study.write(
        "conf/model/theirs.yaml", "{provider: recorded, id: t, outputs: {path: ../theirs.jsonl}}"
    )
    here("run", "model=theirs", "arms=[plain]").exits(0, 1)
    study.edit("../theirs.jsonl", '"no"', '"Vienna"')
    study.call("dvc", "repro").exits(0)
    assert study.results("plain")[0]["output"] == "Vienna"
    assert "up to date" in study.call("dvc", "repro").exits(0).text
    with opened_repo(study.root) as repo:
        edges = {(after.name, before.name) for after, before in repo.index.graph.edges}
    assert ("freeze", "watch@0") in edges, "With no edge, DVC runs them in either order."


def test_a_change_of_the_judges_model_falls_on_both_arms_and_is_critical(here, study, server):
    graded_study(study, server)
    here("run", "--smoke-only").exits(0)

    def script(call):
        later = is_judges(call) and sum(map(is_judges, server.calls)) > 8
        return chat_reply(call, answer(call)) | ({"model": "grader-2"} if later else {})

    new_calls(server)
    server.script = script
    here("run", "calls.concurrency=1").exits(2)
    judged = [sum_in(call) for call in server.calls if is_judges(call)]
    assert judged == sorted(judged)
    assert study.report["findings"][0]["code"] == "judge_changed"
    assert "grader-2" in study.report["findings"][0]["message"]


@pytest.mark.parametrize(
    "overrides",
    [
        ("grid={model:[scripted,smollm2]}", "model.id=other"),
        ("grid={model:[scripted,smollm2]}", "model=ollama"),
        ("grid={decoding:{seed:[1,2]}}", "decoding.seed=3"),
        ("grid={prompt:[plain,few-shot]}", "arms=[plain]"),
        ("prompt=step-by-step",),
    ],
)
def test_an_override_that_would_change_nothing_is_refused(here, overrides):
    key = overrides[-1].partition("=")[0]
    assert f"override of {key} would change nothing" in here("compose", *overrides).exits(3).text


def test_an_override_that_reaches_some_arm_is_taken(here):
    here("compose", "grid={decoding:{seed:[1,2]}}", "decoding.top_p=0.5", "model.id=x").exits(0)
    here("compose", "arms=[few-shot,warm]", "decoding.temperature=0.1").exits(0)


def test_an_experiment_refuses_such_an_override_too(here, study):
    here("compose").exits(0)
    study.commit()
    assert "would change nothing" in study.call("dvc", "exp", "run", "-S", "prompt=few-shot").text


@pytest.mark.parametrize(
    "change", ["model.id=never-ran", "model.extra_body={a:1}", "varies=[prompt,model]"]
)
def test_a_claim_is_not_filed_for_a_study_that_never_ran(here, study, change):
    here("run").exits(0)
    here("compose", change).exits(0)
    assert "changed since the report" in here("claim", "new", "mine").exits(3).text
    assert not (study.root / "reproductions/mine").exists()


def test_a_claim_takes_along_all_that_its_judge_imports(here, study):
    own_judge(study, OUTSIDE["another package"][0])
    study.write("src/shared/words.py", "LEAD = 'Well,'")
    here("run").exits(0)
    here("claim", "new", "mine").exits(0)
    study.write("src/shared/words.py", "LEAD = 'It is '")
    study.evenhand("claim", "rerun", "mine").exits(0)


@pytest.mark.slow
def test_the_shipped_notes_stand_beside_the_shipped_samples_and_judge_alone(here, study):
    def notes(*overrides):
        here("run", "samples.limit=4", *overrides).exits(0, 1)
        protocol = study.report["protocol"]
        return [
            bool(one)
            for one in (protocol["source"], protocol["leakage"], study.report["blind_spots"])
        ]

    study.write_rows("data/mine.jsonl", SAMPLES[:9])
    study.write("data/samples.jsonl", (ROOT / "data/samples.jsonl").read_text(encoding="utf-8"))
    assert notes() == [True, True, True]
    assert notes("samples.path=data/mine.jsonl", "judge=contains") == [False, False, False]
    assert notes("samples.path=data/mine.jsonl", "samples.source=our tickets") == [
        True,
        False,
        True,
    ]


def test_a_judge_that_answers_at_random_is_flagged(here, study):
    chance = "import random\nDRAW = random.Random(0)\n" + STRICT.replace(
        "return ", "return DRAW.random() < 0.5 if 'It is' in reply.text else "
    )
    own_judge(study, chance)
    here("run").exits(1)
    assert "judge_unsteady" in study.findings


def test_a_corpus_metric_s_judge_takes_effect(here, study):
    here("run", "judge=bleu", "samples.limit=6", "metric.aggregate=chrf").exits(0, 1)
    by_chrf = study.rows("out/scores/zero-shot.jsonl")
    here("run", "judge=bleu", "samples.limit=6").exits(0, 1)
    assert study.report["controls"]["judge"]["name"] == "bleu"
    assert study.rows("out/scores/zero-shot.jsonl") != by_chrf


def test_a_change_of_extract_match_alone_scores_again(here):
    words = ("run", "samples.limit=3", "extract=(.)")
    here(*words).exits(0, 1)
    assert "Scored" in here(*words, "extract_match=first").exits(0, 1).text


@pytest.mark.slow
def test_dvc_sees_an_optional_key_that_is_changed_in_params_alone(here, study, server):
    shots = "+shots={path: data/samples.jsonl, k: 1, seed: 0}"
    here("run", "samples.limit=3", "arms=[plain]", shots).exits(0, 1)
    study.commit()
    before = len(server.calls)
    study.call("dvc", "exp", "run", "--no-hydra", "-S", "shots.seed=1").exits(0)
    assert len(server.calls) > before
