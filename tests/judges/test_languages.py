"""Every phrase in the table of languages does its job, and Chinese choices are read."""

import json
import time
from itertools import product

import pytest

from evenhand.judges import Reply, Sample
from evenhand.judges.reading.languages import LANGUAGES
from support.controlled import failed_controls
from support.data import DATA, ROOT, needs_data
from support.judging import builtin, rule, samples_of

NUMBER, LABEL = builtin("number"), builtin("label", labels=list("ABCDE"))


def replies(row):
    """Each reply with its score, where @ is the right answer and # and % are wrong ones."""
    cell = {name: str(phrases).split("|") for name, phrases in row._asdict().items()}
    says = f"{cell['answer'][0]} {cell['copula'][0]}"
    for answer, copula in product(cell["answer"], cell["copula"]):
        yield f"# ... %.\n{answer.capitalize()} {copula} @. xx # xx", 1
    for answer in cell["answer"]:
        for form in ("{}: @", "**{}**：（@）", "【{}】@", *["{} @"] * row.verb_last):
            yield f"xx # xx.\n{form.format(answer)}\nxx % xx", 1
    yield from ((f"xx # xx. {each} @. xx % xx", 1) for each in cell["choice"])
    for correction in cell["correction"]:
        yield f"{says} #. {correction}, @.", 1
        yield from ((f"{says} #. {correction}, {each} @ xx.", 1) for each in cell["meant"])
    yield from ((f"{says} #. {each}: @.", 1) for each in cell["mistake"])
    yield from ((f"{says} @.\n\n{each}: xx?\n{says} #.", 1) for each in cell["question"])
    yield from ((f"{says} @ {each} #.", None) for each in cell["or_"] + cell["and_"])
    yield from ((f"{cell['answer'][0]}: @ {each} xx # = %.", 1) for each in cell["because"])


@pytest.mark.parametrize("name", LANGUAGES)
def test_each_phrase_of_a_language_is_read(name):
    for text, score in replies(LANGUAGES[name]):
        for judge, values in ((NUMBER, ("17", "4", "9")), (LABEL, "ACD")):
            reply = text.translate(dict(zip(b"@#%", values, strict=True)))
            assert judge.rule(Sample("s", None, values[0]), Reply(reply)).score == score, reply


@pytest.mark.parametrize("name", LANGUAGES)
def test_each_word_for_a_power_of_ten_scales_the_number_before_it(name):
    row = LANGUAGES[name]
    for power, words in row.scales.items():
        for word in words.split("|"):
            reply = Reply(f"{row.answer.split('|')[0]}: 2,5 {word}.")
            for factor, score in ((25, 1), (250, 0)):
                sample = Sample("s", None, str(factor * 10 ** (power - 1)))
                assert NUMBER.rule(sample, reply).score == score, reply


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("Cevap: %40", "0.4"),
        ("Cevap: %12,5", "0.125"),
        ("答えは16です。すみません、間違えました。正しくは18です。", "18"),
        ("Die Antwort ist 16. Moment, das ist falsch. Richtig ist 18.", "18"),
        ("La respuesta es 16. Perdón, me equivoqué: son 18.", "18"),
    ],
)
def test_a_leading_percent_sign_and_an_admitted_mistake_are_read(text, right):
    assert NUMBER.rule(Sample("s", None, right), Reply(text)).score == 1


def test_the_docs_name_every_language():
    page = (ROOT / "docs/judges.md").read_text(encoding="utf-8")
    assert [name for name in LANGUAGES if name not in page] == []


@pytest.mark.parametrize(
    "text",
    [
        "【解析】A讲的是细胞壁。<eoe>\n【答案】B<eoa>",
        "【答案】\nB\n【解析】A项与C项讲的是别的。",
        "A讲的是细胞壁。答案：（Ｂ）",
        "A讲的是细胞壁。[Answer] B",
        "A讲的是细胞壁，故选：B。",
        "故选B，故选项A不合适。",
        "A偏大，C偏小，本题应选B项。",
        "A偏大，选B。",
        "选B，A、C错误。",
        "A项错误；B项正确；C、D两项均不正确。",
        "排除A、C、D，只剩B。",
        "如果选A，就不守恒。所以选择B。不应选C。",
        "A和C都成立，因此，错误的叙述是选项B。",
        "答案是B。常见的错误答案是A。",
        "Aは違います。正解はBです。",
        "정답은 B입니다. 오답은 A입니다.",
        "A olamaz. Doğru cevap B'dir.",
        "A resposta correta é a B.",
        "الإجابة الصحيحة هي (ب)",
        "উত্তর: খ",
        "The answer is (B) AC",
        '```json\n{"answer": "B", "why": "\\(x\\) says\nthe answer is A"}\n```',
    ],
)
def test_a_choice_is_read_as_it_is_usually_put(text):
    assert LABEL.rule(Sample("s", None, "B"), Reply(text)).score == 1


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("B最接近。\n【答案】没有正确的选项", 0),
        ("答案是B。\n【答案】BC", None),
        ("【答案】B、C", None),
        ('{"why": "The answer is B", "answer": null}', 0),
    ],
)
def test_a_letter_in_the_reasoning_does_not_stand_in_for_the_answer(text, score):
    assert LABEL.rule(Sample("s", None, "B"), Reply(text)).score == score


@pytest.mark.parametrize(
    "text", ["从中选3个，共有10种。", "所以选3个，共有10种。", "解答：2+3=5。再加倍，得到10。"]
)
def test_a_step_is_no_choice(text):
    assert NUMBER.rule(Sample("s", None, "10"), Reply(text)).score == 1


@pytest.mark.parametrize(
    "options",
    [
        {"labels": ["A", "C", "BD", "ABD"]},
        {"labels": list("ABCD"), "whole_set": True},
        {"labels": ["BD"], "row": {"choices": dict(zip("ABCD", "甲乙丙丁", strict=True))}},
    ],
)
def test_a_reference_of_several_letters_wants_them_all(options):
    right = [
        "BD",
        "【答案】BD <eoa>",
        "【答案】 B D",
        "答案为B、D。",
        "故选ＢＤ",
        "A错误，B和D正确。",
    ]
    right += ["答案是BD选项", "Answer: D, B", '{"answer": ["B", "D"]}']
    scores = dict.fromkeys(right, 1) | {"【答案】B": 0, "【答案】ABD": 0, "【答案】B或D": None}
    assert {text: rule("label", text, "BD", **options).score for text in scores} == scores


def test_several_letters_pass_their_controls(tmp_path):
    asked = samples_of([("Which?", right) for right in ("A", "AC", "BCD", "D", "A, C")])
    assert failed_controls(builtin("label"), asked, tmp_path) == []


def test_codes_are_no_lists_of_options():
    assert rule("label", "It is in de, I think", "DE", labels=["DE", "CH"]).score == 1


@pytest.mark.parametrize(
    "piece", ["【答案】", "故选 (", "A、", "AB ", "不对，", '{"answer": "', "cevap "]
)
def test_a_reply_that_repeats_itself_is_read_in_good_time(piece):
    start = time.process_time()
    LABEL.rule(Sample("s", None, "B"), Reply("A " + piece * 3000))
    assert time.process_time() - start < 3


@needs_data
@pytest.mark.parametrize("paper", ["biology", "math-1"])
def test_it_agrees_with_the_authors_of_gaokao_bench(paper):
    rows = json.loads((DATA / f"gaokao/{paper}.json").read_bytes())["example"]
    agreed = [
        (LABEL.rule(Sample("s", None, right), Reply(row["model_output"])).score == 1)
        == (row["model_answer"] == right)
        for row in rows
        if (right := row["standard_answer"])
    ]
    assert sum(agreed) / len(agreed) >= 0.97
