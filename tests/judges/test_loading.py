import subprocess
import sys

import pytest
from omegaconf import OmegaConf

from evenhand.config.extract import extractor
from evenhand.config.judge import Judge
from evenhand.config.targets import use_code_in
from evenhand.core.errors import InputError
from evenhand.judges import Reply, Ruling, Sample, accept, judge, load_checker, load_judge
from evenhand.judges.builtin import NAMES
from support.data import ROOT
from support.judging import builtin, own

SAMPLE = Sample("q7", "2 + 2", "4")
MODEL = {"provider": "openai", "id": "grader", "family": "acme"}


def mine(folder, source, **options):
    return load_judge(Judge(**own(folder, source), **options))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "either `name`"),
        ({"name": "exact", "_target_": "a.b"}, "not both"),
        ({"name": "exakt"}, 'Did you mean "exact"'),
        ({"name": "number", "tolerence": 1}, r'judge\.tolerence .* "tolerance"'),
        ({"name": "drift", "pad": 1}, "It has none"),
        ({"name": "number", "tolerance": -1}, r"judge\.tolerance: .*greater than"),
        ({"name": "regex", "pattern": "("}, r"judge\.pattern: .*regular expression"),
        ({"name": "derived"}, r"judge\.function is missing"),
        ({"name": "label", "labels": [True, False]}, r"judge\.labels: .*quotes round yes"),
        ({"name": "label", "labels": {"a": ["x"], "b": ["X"]}}, "two labels"),
        ({"name": "label", "labels": "a, b"}, "a list of labels"),
        ({"name": "json_keys", "keys": [3.10]}, r"judge\.keys\.0: .*in quotes"),
        ({"name": "script_boundary", "scripts": ["Latin", "Elvish"]}, "no Unicode script"),
        ({"name": "script_boundary", "scripts": ["Latin", "latin"]}, "two different"),
        ({"name": "llm", "model": {"provider": "openai"}}, r"judge\.model\.id"),
    ],
)
def test_a_wrong_config_names_the_key(config, message):
    with pytest.raises(InputError, match=message):
        load_judge(Judge(**config))


@pytest.mark.parametrize("name", NAMES)
def test_each_builtin_has_a_file_in_conf_with_its_options_and_their_defaults(name):
    written = OmegaConf.to_container(OmegaConf.load(ROOT / "conf" / "judge" / f"{name}.yaml"))
    needed = {"llm": {"model": MODEL}, "derived": {"function": "json.dumps"}}.get(name, {})
    config = Judge(**written | needed)
    assert load_judge(config).options == builtin(name, **needed).options
    assert set(config.options) == set(load_judge(config).options)


def test_the_example_judge_loads_from_its_file_in_conf():
    use_code_in(ROOT / "src")
    written = OmegaConf.to_container(OmegaConf.load(ROOT / "conf" / "judge" / "same-words.yaml"))
    assert load_judge(Judge(**written)).rule(Sample("s", "", "a, b"), Reply("B,a")).score == 1


def test_info_imports_nothing_heavy():
    script = (
        "import sys; from evenhand.judges import load_judge;"
        "from evenhand.config.judge import Judge;"
        f"[load_judge(c).info for c in (Judge(name='drift'), Judge(name='llm', model={MODEL}))];"
        "print({'numpy', 'PIL', 'httpx', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_info_tells_the_scale_and_the_family():
    assert builtin("drift").info.scale.better == "lower"
    info = builtin("llm", model=MODEL, pairwise=True).info
    assert (info.pairwise, info.family) == (True, "acme")


def test_the_hash_follows_the_options_and_the_users_source(tmp_path):
    assert builtin("number").info.sha256 != builtin("number", tolerance=1).info.sha256
    hashes = set()
    for value in ("True", "False"):
        hashes.add(mine(tmp_path, f"def mine(sample, reply=0): return {value}").info.sha256)
        hashes.add(builtin("derived", function="own_judges.mine").info.sha256)
    assert len(hashes) == 4


@pytest.mark.parametrize(
    ("body", "ruling"),
    [
        ("return True", Ruling(1)),
        ("return 0.25, 'a quarter'", Ruling(0.25, "a quarter")),
        ("return 1 + 1e-9", Ruling(1)),
        ("return 'unparsable'", Ruling(None)),
        ("return 'unparsable', 'why'", Ruling(None, "why")),
        ("raise Unparsable('why')", Ruling(None, "why")),
        ("return Ruling(False, label='x', true_label=3)", Ruling(0, None, "x", "3")),
        ("import numpy; return numpy.bool_(True)", Ruling(1)),
    ],
)
def test_every_form_of_ruling_is_understood(tmp_path, body, ruling):
    loaded = mine(tmp_path, f"@judge\ndef mine(sample, reply): {body}")
    assert loaded.rule(SAMPLE, Reply()) == ruling


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return float('nan')", r"line 2\) returned nan"),
        ("return None", r"line 2\) returned None"),
        ("return '1'", r"line 2\) returned '1'"),
        ("return 7", r"line 2\) returned 7, outside its range of 0 to 1"),
        ("return Ruling(-1)", r"line 2\) returned -1, outside"),
        ("import json; json.loads(reply.text)", r"JSONDecodeError.*\(own_judges.py, line 3\)"),
        ("raise SystemExit(0)", r"SystemExit.*line 3"),
    ],
)
def test_a_broken_judge_stops_with_the_sample_and_the_line(tmp_path, body, message):
    with pytest.raises(InputError, match=f'"q7".*{message}'):
        mine(tmp_path, f"def mine(sample, reply):\n    {body}").rule(SAMPLE, Reply("x"))


def test_options_arrive_as_keywords(tmp_path):
    source = "def mine(sample, reply, low: float, **rest): return low + rest['more']"
    assert mine(tmp_path, source, low=0.25, more=0.5).rule(SAMPLE, Reply()).score == 0.75


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def mine(reply): ...", r"takes \(sample, reply\)"),
        ("async def mine(sample, reply): ...", "is async"),
        ("@judge(high=None)\ndef mine(sample, reply): ...", "needs a threshold"),
    ],
)
def test_a_function_that_is_no_judge_is_refused(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        mine(tmp_path, source)


@pytest.mark.parametrize("declared", [{"better": "up"}, {"low": 2}])
def test_a_senseless_range_is_refused(declared):
    with pytest.raises(ValueError, match=next(iter(declared))):
        judge(**declared)


def test_a_reply_reads_its_own_files_and_the_samples():
    given = accept(inputs={"in.txt": "one"}, files={"out.txt": b"two"})
    assert given.reply.read(given.sample.files[0]) == b"one"
    assert (given.reply.file("out.txt"), given.reply.file("in.txt")) == (b"two", None)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"name": "exact"}, "needs the reference"),
        ({"name": "regex"}, "needs the reference"),
        ({"name": "llm", "model": MODEL}, "deterministic"),
    ],
)
def test_a_checker_that_needs_the_reference_or_a_model_is_refused(config, message):
    with pytest.raises(InputError, match=f"strategy.checker: .*{message}"):
        load_checker(Judge(**config), "strategy.checker")


def test_a_checker_that_reaches_for_the_reference_is_stopped(tmp_path):
    config = own(tmp_path, "def mine(sample, reply): return reply.text == sample.reference")
    with pytest.raises(InputError, match="never sees"):
        load_checker(Judge(**config), "checker")(SAMPLE, Reply("4"))


def test_a_checker_scores_1_where_it_accepts_and_ranks_the_rest(tmp_path):
    source = """
        @judge(high=10, better="lower", threshold=2)
        def mine(sample, reply): return len(reply.text) if reply.text else "unparsable"
    """
    check = load_checker(Judge(**own(tmp_path, source)), "checker")
    assert [check(SAMPLE, Reply("x" * n)).score for n in (0, 2, 5, 10)] == [None, 1, 0.5, 0]
    assert load_checker(Judge(name="regex", pattern="a"), "checker")(SAMPLE, Reply("a")).score == 1


@pytest.mark.parametrize(
    ("pattern", "answer"),
    [
        *((None, "A: 1 B: 2"), (r": (\d)", "2"), (r"\d", "2"), (r"A: (\d)|B: (\d)", "2")),
        *(("C", None), (r"B(x)?", None), (r"B(x*)", ""), (r"B(x*): (\d)", ""), ("x*", "")),
    ],
)
def test_extract_takes_the_first_group_of_the_last_match(pattern, answer):
    assert extractor(pattern, "extract")("A: 1 B: 2") == answer


def test_a_broken_extract_names_its_key():
    with pytest.raises(InputError, match=r"--extract: .* no regular expression"):
        extractor("(", "--extract")
