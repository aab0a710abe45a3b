"""Studies with a home, and the user's own stages and keys, with real git and DVC."""

import json
from contextlib import chdir

import pytest

from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.experiments import effective_for
from evenhand.repo.dvc.pipeline import opened_repo
from evenhand.repo.dvc.runner import build_checkpoints
from evenhand.repo.inputs import Inputs
from support.studies import new_calls

PREPARE = """\
  prepare:
    cmd: head -n ${prepare.rows} data/samples.jsonl > data/made.jsonl
    deps: [data/samples.jsonl]
    outs: [data/made.jsonl]
"""


def add_study(project, name, more=""):
    text = f"# @package _global_\nname: {name}\nhome: studies/${{name}}\n{more}"
    project.write(f"conf/study/{name}.yaml", text)


def add_preparing(project, rows=8):
    project.edit("dvc.yaml", "stages:\n", f"stages:\n{PREPARE}")
    keys = f"prepare: {{rows: {rows}}}\nown_keys: [prepare]\n"
    project.write("conf/config.yaml", project.read("conf/config.yaml") + keys)


def report_of(project, name):
    return json.loads(project.read(f"studies/{name}/out/report/report.json"))


def stale(project, name):
    with opened_repo(project.root) as repo:
        status = repo.status([f"studies/{name}/dvc.yaml"])
    return sorted(stage.rpartition(":")[2] for stage in status)


def test_a_second_study_leaves_the_first_and_the_root_alone(here, study, server):
    here("compose").exits(0)
    root = study.read("params.yaml")
    add_study(study, "first", "samples: {limit: 10}")
    assert "studies/first/out/report/report.html" in here("run", "+study=first").exits(0, 1).text
    first = study.read("studies/first/out/report/report.json")

    add_study(study, "second", "samples: {limit: 10}\narms: {other: {prompt: other}}")
    study.write("conf/prompts/other.j2", '{% include "part.j2" %} {{ prompt }}')
    study.write("conf/prompts/part.j2", "Say.")
    study.write("data/more.jsonl", "{}")
    study.write("src/study/more.py", "")
    new_calls(server)
    here("run", "+study=second").exits(0, 1)
    assert len(new_calls(server)) == 10
    assert study.read("studies/first/out/report/report.json") == first
    assert stale(study, "first") == stale(study, "second") == []
    here("compose").exits(0)
    assert study.read("params.yaml") == root
    assert not any((study.root / name).exists() for name in ("out", "dvc.lock"))

    study.write("conf/prompts/part.j2", "Tell.")
    study.write("ledger/first.raters/one.jsonl", "")
    assert (stale(study, "first"), stale(study, "second")) == (["report"], ["freeze"])


@pytest.mark.parametrize("home", ["studies/made", None])
def test_a_stage_makes_the_samples_and_reads_the_user_s_own_key(here, study, server, home):
    add_preparing(study)
    words = ["samples.path=data/made.jsonl", "samples.store=dvc", f"home={home or 'null'}"]
    here("compose", *words).exits(0)
    assert "A stage of yours makes data/made.jsonl" in here("plan", *words).exits(3).text
    here("run", *words).exits(0, 1)
    assert len(new_calls(server)) == 16
    assert "has a new prepare" in here("run", *words, "prepare.rows=9").exits(0, 1).text
    assert len(new_calls(server)) == 2
    assert json.loads(study.read(f"{home or '.'}/out/report/report.json"))["n_manifest"] == 9
    study.commit()
    assert study.call("git", "ls-files", "data/made*").text == ""
    assert not home or "prepare" not in read_yaml(study.root / home / "params.yaml")


def test_the_user_s_stages_and_dependencies_in_a_home_are_kept(here, study):
    add_study(study, "mine", "samples: {limit: 6}")
    figure = "  figure: {cmd: cp out/report/table.csv f.csv, deps: [out/report], outs: [f.csv]}\n"
    study.write("studies/mine/dvc.yaml", f"stages:  # my own\n{figure}")
    here("compose", "+study=mine").exits(0)
    ours = "      - ../../data/samples.jsonl\n"
    study.edit("studies/mine/dvc.yaml", ours, f"{ours}      - ../../.dvcignore\n")
    here("run", "+study=mine", "arms=[plain,few-shot]").exits(0, 1)
    text = study.read("studies/mine/dvc.yaml")
    assert all(part in text for part in ("# my own", ".dvcignore", "plain.j2"))
    assert "zero-shot" not in text
    assert "plain" in study.read("studies/mine/f.csv")


def test_a_run_at_the_root_does_not_run_the_study_that_a_figure_needs(here, study, server):
    add_study(study, "other")
    here("compose", "+study=other").exits(0)
    figure = "  figure: {cmd: touch f, deps: [studies/other/out/report], outs: [f]}\n"
    study.edit("dvc.yaml", "stages:\n", f"stages:\n{figure}")
    here("run", "samples.limit=4").exits(0, 1)
    assert len(server.calls) == 8
    assert not (study.root / "f").exists()


def test_compose_brings_each_home_up_to_date_with_its_own_overrides(here, study):
    add_study(study, "one")
    here("compose", "+study=one", "name=two", "samples.limit=5").exits(0)
    study.edit("conf/decoding/greedy.yaml", "max_tokens: 256", "max_tokens: 99")
    with chdir(study.root / "studies/two"):
        said = here("stage", "freeze").exits(3).text
    assert "evenhand run +study=one name=two samples.limit=5" in said
    here("compose").exits(0)
    params = read_yaml(study.root / "studies/two/params.yaml")
    assert (params["decoding"]["max_tokens"], params["samples"]["limit"]) == (99, 5)


@pytest.mark.parametrize(
    "home", ["../away", "/tmp/away", ".", "data/x", "a/out", "a b", "dvc.yaml"]
)
def test_a_home_must_be_a_free_folder_of_the_repo(here, home):
    assert "home" in here("compose", f"home='{home}'").exits(3).text


def test_an_override_may_refer_to_another_key_and_is_composed_again_as_typed(here, study):
    here("run", "name=own", "home=studies/${name}", "question=In ${decoding.max_tokens}").exits(0)
    study.edit("conf/decoding/greedy.yaml", "max_tokens: 256", "max_tokens: 99")
    here("compose").exits(0)
    assert read_yaml(study.root / "studies/own/params.yaml")["question"] == "In 99"


def test_a_home_overwrites_no_file_of_the_user_s_and_no_other_study(here, study):
    study.write("mine/params.yaml", "rate: 1\n")
    assert "not evenhand's" in here("compose", "home=mine").exits(3).text
    study.write("clash/dvc.yaml", "stages: {score: {cmd: 'true'}}\n")
    assert "has a stage score" in here("compose", "home=clash").exits(3).text
    add_study(study, "a")
    add_study(study, "b")
    here("compose", "+study=a").exits(0)
    assert "home of conf/study/a.yaml" in here("compose", "+study=b", "name=a").exits(3).text
    assert study.read("mine/params.yaml") == "rate: 1\n"


def test_compose_names_a_home_that_its_study_has_left_and_composes_the_others(here, study):
    for name in "abc":
        add_study(study, name)
        here("compose", f"+study={name}").exits(0)
    (study.root / "conf/study/a.yaml").unlink()
    study.edit("conf/study/b.yaml", "home:", "# home:")
    study.edit("conf/decoding/greedy.yaml", "max_tokens: 256", "max_tokens: 99")
    said = here("compose").exits(3).text
    assert all(part in said for part in ("studies/a: There is no", "would stop in studies/b"))
    assert read_yaml(study.root / "params.yaml")["name"] != "b"
    assert "max_tokens: 99" in study.read("studies/c/params.yaml")


def test_dvc_at_the_root_points_to_the_home_that_the_main_config_sets(here, study):
    study.edit("conf/config.yaml", "# home:", "home:")
    here("compose").exits(0)
    assert "dvc repro HOME/dvc.yaml" in here("stage", "freeze").exits(3).text


@pytest.mark.parametrize(
    "pipeline",
    [
        "stages: {t: {cmd: 'true', params: [../params.yaml: [train.lr]]}}",
        "stages: {t: {cmd: 'true', wdir: .., params: [train.lr]}}",
        "vars: ['../params.yaml:train']\nstages: {t: {cmd: 'echo ${train.lr}'}}",
    ],
)
def test_an_own_key_reaches_a_stage_in_another_folder(here, study, pipeline):
    study.write("training/dvc.yaml", pipeline)
    here("compose", "home=studies/a", "+own_keys=[train]", "+train.lr=3").exits(0)
    assert read_yaml(study.root / "params.yaml")["train"] == {"lr": 3}


def test_a_home_s_stage_makes_a_prompt_and_samples_whose_path_is_an_own_key(here, study, server):
    keys = "own_keys: [made]\nmade: rows.jsonl\narms: {few-shot: {prompt: tuned}}\n"
    add_study(study, "a", keys + "samples: {path: 'studies/a/${made}', store: dvc}")
    rows = "{cmd: 'head -n 4 ../../data/samples.jsonl > ${made}', outs: ['${made}']}"
    tune = "{cmd: cp plain.j2 tuned.j2, wdir: ../../conf/prompts, outs: [tuned.j2]}"
    study.write("studies/a/dvc.yaml", f"stages:\n  rows: {rows}\n  tune: {tune}\n")
    here("run", "+study=a").exits(0, 1)
    assert len(server.calls) == 8


def test_a_home_s_stage_fills_checkpoints_and_dvc_watches_that_folder(here, study):
    keys = "own_keys: [last]\nlast: 2\ncheckpoints: studies/a/ckpt\nvaries: [model]"
    add_study(study, "a", keys)
    train = "{cmd: 'mkdir ckpt && touch ckpt/1.gguf ckpt/${last}.gguf', outs: [ckpt]}"
    study.write("studies/a/dvc.yaml", f"stages:\n  train: {train}\n")
    build_checkpoints(Workspace(), ["+study=a", "last=7"])
    here("compose", "+study=a", "last=7").exits(0)
    effective = read_yaml(study.root / "studies/a/params.yaml")["effective"]
    assert effective["arms"] == ["1", "7"]
    assert "studies/a/ckpt" in effective["reads"]["study"]


def test_compose_mends_params_that_a_merge_has_spoilt_beside_the_user_s_stages(here, study):
    add_preparing(study)
    study.write("params.yaml", "<<<<<<< HEAD\na: 1\n=======\na: 2\n")
    here("compose").exits(0)


def test_a_crowded_folder_is_one_dependency_and_the_folder_around_it_is_none(study):
    inputs, data = Inputs(Workspace(study.root), None, None, {}), study.root / "data"
    paths = [data / "table.csv", *(data / f"images/{n}.png" for n in range(60))]
    assert inputs.listed(paths) == ["data/images", "data/table.csv"]


def test_two_studies_cannot_give_one_stage_different_keys(here, study):
    add_preparing(study)
    add_study(study, "a", "prepare: {rows: 3}")
    assert "give prepare different values" in here("compose", "+study=a").exits(3).text


def test_a_root_with_only_the_user_s_stages_asks_for_a_home(here, study):
    study.write("dvc.yaml", "stages: {one: {cmd: 'true'}}\n")
    assert "+study=NAME" in here("run").exits(3).text


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-S +study=a", "would be left as it is"),
        ("studies/a/dvc.yaml -S judge=contains", "would be left as it is"),
        ("-R studies -S judge=contains", "would be left as it is"),
        ("-S studies/a/params.yaml:judge=contains", "and not run it"),
        ("", "would overwrite params.yaml"),
        ("studies/a/dvc.yaml -S studies/a/params.yaml:judge=contains", None),
        ("-R studies -S prepare.rows=4", None),
        ("-S judge=contains", None),
    ],
)
def test_an_experiment_that_would_miss_its_home_stops(here, study, words, said):
    from evenhand.config.compose import compose

    add_preparing(study)
    add_study(study, "a")
    here("compose", "+study=a").exits(0)
    tree = compose(study.root / "conf", [one for one in words.split() if "study=" in one])
    with chdir(study.root / ("" if words else "studies/a")):
        if said is None:
            assert effective_for(tree, ["exp", "run", *words.split()])["arms"]
            return
        with pytest.raises(InputError, match=said) as raised:
            effective_for(tree, ["exp", "run", *words.split()])
    assert "studies/a/dvc.yaml -S studies/a/params.yaml:KEY=VALUE" in str(raised.value)


@pytest.mark.slow
def test_a_failed_dvc_repro_leaves_what_a_stage_made_out_of_git(here, study):
    add_preparing(study)
    here("compose", "samples.path=data/made.jsonl").exits(0)
    study.commit()
    study.edit("conf/decoding/greedy.yaml", "max_tokens: 256", "max_tokens: 99")
    assert "evenhand compose" in study.call("dvc", "repro").text
    assert (study.root / "data/made.jsonl").exists()
    assert "made.jsonl" not in study.call("git", "status", "--porcelain").text


@pytest.mark.slow
def test_an_experiment_on_a_home_shows_the_difference_its_interval_and_the_verdict(here, study):
    add_preparing(study, 20)
    add_study(study, "a", "samples: {path: data/made.jsonl}")
    here("compose", "+study=a").exits(0)
    study.commit()
    words = ("studies/a/dvc.yaml", "-S", "studies/a/params.yaml:judge=contains")
    study.call("dvc", "exp", "run", *words, "-S", "prepare.rows=12").exits(0)
    report = report_of(study, "a")
    assert (report["n_manifest"], report["protocol"]["judge"]["name"]) == (12, "contains")
    shown = study.call("dvc", "exp", "show", "--csv").exits(0).text
    assert all(word in shown for word in ("difference", "verdict", "inconclusive"))
