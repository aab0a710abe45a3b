import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.judges import Reply, Sample
from support.judging import builtin, own, rule


@pytest.mark.parametrize(
    ("text", "reference", "options", "score"),
    [
        ("lima", "Lima", {}, 0),
        ("lima", "Lima", {"ignore_case": True}, 1),
        ("Lima.", "Lima", {}, 0),
        ("Lima.", "Lima", {"ignore_full_stop": True}, 1),
        ("cafe\u0301", "café", {}, 1),
        ("a\r\nb", "a\nb", {}, 1),
        ("NA", "NA", {}, 1),
        ("true", True, {}, 1),
        ('```json\n{"b": 2, "a": [1]}\n```', {"a": [1], "b": 2}, {}, 1),
        ('{"a": 2}', {"a": 1}, {}, 0),
        ("a is 1", {"a": 1}, {}, None),
    ],
)
def test_exact_forgives_only_what_it_is_told_to(text, reference, options, score):
    assert rule("exact", text, reference, **options).score == score


def test_regex_takes_the_configs_pattern_or_else_the_reference():
    assert rule("regex", "room 12", pattern=r"\d+").score == 1
    assert rule("regex", "room 12", pattern=r"\d+", whole=True).score == 0
    assert rule("regex", "grey", "gr[ae]y").score == 1


@pytest.mark.parametrize("reference", [{"id": 1, "to": 2}, ["id", "to"], "id, to", '["id", "to"]'])
def test_json_keys_takes_the_keys_from_any_form_of_reference(reference):
    assert rule("json_keys", 'Sure: {"to": 0, "id": 0} Done.', reference).score == 1
    ruling = rule("json_keys", '{"ID": 0, "to": 0}', reference)
    assert ruling.reason == '"id" is missing; "ID" was not asked for'


def test_json_keys_reads_a_column_and_allows_extra_keys_on_request():
    given = {"row": {"fields": ["id"]}, "column": "fields"}
    assert rule("json_keys", '{"id": 1, "x": 2}', **given).score == 0
    assert rule("json_keys", '{"id": 1, "x": 2}', **given, allow_extra=True).score == 1


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"id": 1}\n```\nPrint it with:\n```sh\ncat out.json\n```',
        '```\n{"id": 1}\n```\nor in Python:\n```python\nprint(f"{row}")\n```',
        '{"id": 1}\nPrint it with:\n```sh\necho ${FILE}\n```',
        '```json\n{"draft": 1}\n```\nCorrected:\n```json\n{"id": 1}\n```',
        '```js\nconst row = {"id": 1}\n```',
    ],
)
def test_json_keys_finds_the_json_among_other_code_blocks(text):
    assert rule("json_keys", text, keys=["id"]).score == 1


def test_json_keys_does_not_fall_back_on_a_draft():
    text = '```json\n{"id": 1}\n```\nCorrected:\n```json\n{"id": }\n```'
    assert rule("json_keys", text, keys=["id"]).unparsable


@pytest.mark.parametrize("text", ["id: 1", '{"outer": {"id": 1}', '[{"id": 1}, 2]'])
def test_json_keys_finds_broken_json_unparsable(text):
    assert rule("json_keys", text, keys=["id"]).unparsable


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("```\n| a | b |\n|:-|-:|\n| 1 | |\n```", {"columns": 2, "rows": 1}, None),
        ("| a | b |\n|-|-|\n| 1 | 2 |", {"columns": 3}, "the header has 2 cells, not 3"),
        ("| a |\n|-|\n| 1 |", {"rows": 2}, "there are 1 rows under the header, not 2"),
        ("| a |\n|-|\n| 1 |\n|-|", {}, "there is more than one separator row"),
        ("| a |\n|===|\n| 1 |", {}, "the second line is no separator row of dashes"),
    ],
)
def test_markdown_table_says_what_is_wrong(text, options, reason):
    ruling = rule("markdown_table", text, **options)
    assert (ruling.score, ruling.reason) == (reason is None, reason)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("Hello, مَرْحَبًا!", 1),
        ("hello\u00a0مرحبا", 1),
        ("hello مرحبا and helloمرحبا", 0),
        ("hello\u200d\u061c\ufeffمرحبا", 0),
        ("hello", None),
        ("مرحبا", None),
        ("hello شكرا", None),
        ("hello/مرحبا", None),
    ],
)
def test_script_boundary_needs_both_words_and_a_real_space(text, score):
    assert rule("script_boundary", text, "hello مرحبا").score == score


def test_script_boundary_takes_any_two_scripts_and_a_column():
    given = {"scripts": ["Cyrillic", "Han"], "column": "pair", "row": {"pair": "мир 世界"}}
    assert rule("script_boundary", "мир 世界", **given).score == 1
    assert rule("script_boundary", "мир世界", **given).score == 0
    assert rule("script_boundary", "no Arabic at all").unparsable


@pytest.mark.parametrize(
    ("made", "text", "reason"),
    [
        ('[["a", 1], ["b, c", None]]', 'a, 1\n"b, c",', None),
        ('[["k", "v"], ["a", 1]]', "Here:\n| k | v |\n|---|---|\n| a | 1 |\nDone.", None),
        ('["x, y", "z"]', "x, y\nz", None),
        ("7", "7", None),
        ('["x", "z"]', "x", 'row 2 has nothing where the input gives "z"'),
        ("[sample.reference]", "seen", 'row 1 has "seen" where the input gives ""'),
    ],
)
def test_derived_compares_cells_whatever_their_dress(tmp_path, made, text, reason):
    target = own(tmp_path, f"def mine(sample): return {made}")["_target_"]
    ruling = rule("derived", text, "seen", function=target)
    assert (ruling.score, ruling.reason) == (reason is None, reason)


@pytest.mark.parametrize("made", ["None", "[]"])
def test_derived_refuses_a_function_that_gives_no_rows(tmp_path, made):
    target = own(tmp_path, f"def mine(sample): return {made}")["_target_"]
    with pytest.raises(InputError, match=r"judge\.function"):
        rule("derived", "", function=target)


@pytest.mark.parametrize(
    ("name", "reference", "options", "message"),
    [
        ("exact", None, {}, "has no reference"),
        ("contains", " ", {}, "has no reference"),
        ("exact", [""], {}, "has no reference"),
        ("regex", "(", {}, "no regular expression"),
        ("number", "2 + 2 = 4", {}, "samples.extract"),
        ("label", "spma", {"labels": ["spam"]}, 'Did you mean "spam"'),
        ("json_keys", "{broken", {}, "names no keys"),
        ("json_keys", None, {"column": "fields"}, 'column "fields"'),
        ("script_boundary", "hello", {}, "no Arabic word"),
        ("drift", None, {}, "no image"),
    ],
)
def test_a_sample_that_cannot_be_judged_is_named(name, reference, options, message):
    with pytest.raises(InputError, match=f'"q7".*{message}'):
        builtin(name, **options).check_sample(Sample("q7", "?", reference))


JUDGES = [
    builtin("exact"),
    builtin("contains"),
    builtin("number"),
    builtin("label", labels=["1", "a"]),
    builtin("label", labels=["1", "A", "B"], whole_set=True),
    builtin("contains", ignore_marks=True),
    builtin("qa_exact"),
    builtin("json_keys", keys=["a"]),
    builtin("markdown_table"),
]


@given(st.text() | st.text('01-.,/e|:{}[]"a\\`\n\r\0 م'))
def test_no_reply_crashes_a_builtin_judge(text):
    for judge in JUDGES:
        ruling = judge.rule(Sample("s", "?", "1"), Reply(text))
        assert ruling.score in (0, 1, None) and (ruling.read or "") in text
    assert builtin("script_boundary").rule(Sample(), Reply(text)).score in (0, 1, None)


def test_a_judge_that_reads_differently_has_a_new_version_and_its_old_hash():
    assert builtin("number").info.version == 3 and not builtin("regex").info.version
    old, new = builtin("contains"), builtin("contains", ignore_marks=False, split_reference=None)
    assert old.info.sha256 == new.info.sha256 != builtin("contains", ignore_marks=True).info.sha256
