import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.overrides import for_hydra
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace
from evenhand.repo.params import compose_study, load_study, write_params
from support.data import ROOT


@pytest.fixture
def compose(project, monkeypatch):
    monkeypatch.syspath_prepend(project.root)
    return lambda *overrides: compose_study(Workspace(project.root), overrides)[1]


def names(study):
    return [arm.name for arm in study.arms]


def test_the_committed_params_are_what_conf_composes_to(project, compose):
    workspace = Workspace(project.root)
    write_params(workspace, compose_study(workspace, [])[0])
    assert project.read("params.yaml") == (ROOT / "params.yaml").read_text(encoding="utf-8"), (
        "run `evenhand compose`"
    )


def test_every_key_in_params_has_its_comment():
    lines = (ROOT / "params.yaml").read_text(encoding="utf-8").splitlines()
    # What stands under effective.files is a copy of files in conf/, which have the comments.
    at = next(n for n, line in enumerate(lines) if line.startswith("  files:"))
    lines[at:] = [line for line in lines[at:] if not line.startswith("    ")]
    assert [line for line in lines if "#" not in line and not line.endswith(":")] == []


def test_an_arm_holds_only_what_differs(compose):
    baseline, warm = compose("arms=[few-shot,warm]").arms
    assert (baseline.decoding.temperature, warm.decoding.temperature) == (0, 0.7)
    assert warm.decoding.max_tokens == baseline.decoding.max_tokens
    assert warm.model == baseline.model


@pytest.mark.parametrize(
    "text",
    ["defaults: [/model@qwen.model: qwen3.5-4b]", "qwen: {model: qwen3.5-4b}"],
)
def test_an_arm_s_own_model_takes_nothing_from_the_default_one(project, compose, text):
    project.write("conf/arms/qwen.yaml", text)
    model = compose("arms=[plain,qwen]").arms[1].model
    assert (model.id, model.revision, model.quantisation) == ("qwen3.5:4b", None, None)


def test_a_grid_makes_an_arm_of_each_combination(compose):
    study = compose("grid={model:[smollm2,qwen3.5-4b],decoding:{temperature:[0,0.5]}}")
    assert names(study) == [
        f"{model}-temperature-{value}"
        for model in ("smollm2", "qwen3_5-4b")
        for value in ("0", "0_5")
    ]
    assert (study.arms[3].model.id, study.arms[3].decoding.temperature) == ("qwen3.5:4b", 0.5)


def test_a_grid_takes_names_outside_ascii(compose):
    assert names(compose("grid.system=[简洁,详细,null]")) == ["简洁", "详细", "no-system"]


@pytest.mark.parametrize(
    ("override", "read", "value"),
    [
        ("decoding.top_p=1e-1", lambda s: s.arms[0].decoding.top_p, 0.1),
        ("decoding.top_p=1e-5", lambda s: s.arms[0].decoding.top_p, 1e-5),
        ("question=你好, it's me", lambda s: s.question, "你好, it's me"),
        ("model.id='org/3.10'", lambda s: s.arms[0].model.id, "org/3.10"),
        ("model.revision='1E234'", lambda s: s.arms[0].model.revision, "1E234"),
        ("model.revision='0123'", lambda s: s.arms[0].model.revision, "0123"),
        ("question=no", lambda s: s.question, "no"),
        (r"samples.extract=#### (-?[\d,]+)", lambda s: s.samples.extract, r"#### (-?[\d,]+)"),
        ("samples.columns.prompt=内容", lambda s: s.samples.columns, {"prompt": "内容"}),
        ("samples.columns={prompt: 内容}", lambda s: s.samples.columns, {"prompt": "内容"}),
        ("+arms.few-shot.decoding.seed=4", lambda s: s.arms[1].decoding.seed, 4),
        ("arms.extra.prompt=plain", names, ["zero-shot", "few-shot", "extra"]),
        ("~arms.zero-shot", names, ["few-shot"]),
    ],
)
def test_an_override_reaches_the_stages_as_typed(project, compose, override, read, value):
    workspace = Workspace(project.root)
    params, study = compose_study(workspace, [override])
    write_params(workspace, params)
    assert read(study) == value
    assert load_study(workspace) == study


@given(st.text(st.characters(codec="utf-8", exclude_characters="$"), min_size=1))
def test_any_text_survives_hydra_s_grammar(text):
    typed = f"a {text}"
    override = for_hydra(f"question={typed}", ROOT / "conf")
    assert OverridesParser.create().parse_override(override).value() == typed


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("decoding.temprature=1", r'no key "decoding.temprature". Did you mean "temperature"'),
        ("arms.few-shot.promt=x", r'no key "arms.few-shot.promt". Did you mean "prompt"'),
        ("sample.limit=3", r'no key "sample". Did you mean "samples"'),
        ("model=olama", r'no .*olama.yaml. Did you mean "ollama"'),
        ("arms.few-shot.model=olama", r'no .*olama.yaml. Did you mean "ollama"'),
        ("model.id=3.10", "model.id must be text.*quotes"),
        ("model.revision=1E234", "model.revision must be text.*quotes"),
        ("decoding.temperature=hot", "decoding.temperature: the value must be a valid number"),
        ("varies=[promt]", 'cannot differ in "promt". Did you mean "prompt"'),
        ("varies=prompt", r"varies must be a list"),
        ("arms=[]", "no arms"),
        ("strategy={provider:x}", r"no key .strategy.provider"),
        ("grid={system:a}", "grid.system must be a list"),
        ("arms.Few-Shot.prompt=x", 'Two arms are named "Few-Shot"'),
        ("arms.few-shot.repeat_of=few-shot", "no other arm"),
        ("name=../x", "name names a file"),
        ("samples.path=data/none.jsonl", "there is no data/none.jsonl"),
        ("judge=derived", "judge.function"),
        (r"question=\${x}", "DVC would read as a reference"),
        ("limit", "Write it as KEY=VALUE"),
    ],
)
def test_a_bad_override_names_the_key_and_the_remedy(compose, override, message):
    with pytest.raises(InputError, match=message):
        compose(override)


def test_a_dot_in_an_arm_s_name_is_refused(project, compose):
    project.write("conf/arms/dotted.yaml", "v1.5: {prompt: plain}")
    with pytest.raises(InputError, match=r'"v1\.5" cannot name an arm'):
        compose("arms=[dotted]")


@pytest.mark.parametrize("text", ["few-shot: {prompt: [", "a: 1\na: 2", "a:\n\tb: 1"])
def test_broken_yaml_is_named_with_its_line(project, compose, text):
    project.write("conf/arms/few-shot.yaml", text)
    with pytest.raises(InputError, match=r"few-shot\.yaml is not valid YAML: line \d"):
        compose()


def test_params_are_stale_once_conf_is_edited_but_not_by_line_ends(project, compose):
    workspace, path = Workspace(project.root), project.root / "conf/config.yaml"
    write_params(workspace, compose_study(workspace, [])[0])
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_study(workspace) == compose()
    project.edit("conf/decoding/greedy.yaml", "256", "8")
    with pytest.raises(InputError, match=r"conf/ has changed.*evenhand run"):
        load_study(workspace)


def test_an_arm_added_to_params_by_hand_is_not_left_out_in_silence(project, compose):
    workspace = Workspace(project.root)
    params, _ = compose_study(workspace, [])
    params["arms"]["third"] = {}
    write_params(workspace, params)
    assert "third" in read_yaml(workspace.params)["arms"]
    with pytest.raises(InputError, match="no longer agrees"):
        load_study(workspace)
