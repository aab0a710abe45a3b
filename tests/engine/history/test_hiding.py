import re
import zipfile

import pytest
from aiohttp import web

import evenhand
from evenhand.core.errors import EvenhandError
from support.drafts import adder, in_repo, sums

MARK = "zzq"


def marked(numbers):
    """Every part of a held-out row has the mark."""
    return [
        {
            "sample_id": f"{MARK}-id-{n}",
            "prompt": f"What is {n} plus one, {MARK}prompt?",
            "reference": f"{MARK}answer{'abc'[n % 3]}",
            "topic": f"{MARK}topic{n % 2}",
            "split": "test",
        }
        for n in numbers
    ]


def table():
    rows = sums(range(20), topic=lambda n: "sums", split=lambda n: "dev") + marked(range(100, 140))
    return [*rows, rows[-1] | {"sample_id": f"{MARK}-copy", "reference": f"{MARK}other"}]


def echoing(call):
    """On held-out rows it is right, wrong, refuses or fails, always with the mark."""
    if MARK not in call.text:
        return adder(call)
    n = int(re.search(r"What is (\d+)", call.text)[1])
    if n % 10 == 7:
        return web.json_response({"error": {"message": f"bad input: {call.text}"}}, status=400)
    if n % 10 == 8:
        return f"I'm sorry, but I can't help with {MARK}prompt."
    right = f"{MARK}answer{'abc'[n % 3]}"
    return right if (n + ("Draft" in call.text)) % 4 else f"It may be {right}, or {MARK}wrong."


def for_readers(project):
    """All but the pipeline's own inputs and outputs, and the journal."""
    folders = ("out/report", "reports", "ledger", "tries", ".evenhand/runs", "moved")
    folders += ("out/smoke",)
    paths = [path for name in folders for path in (project.root / name).rglob("*")]
    claim = project.root / "reproductions/held"
    paths += [path for path in claim.rglob("*") if claim / "data" not in path.parents]
    paths += [project.root / name for name in ("params.yaml", "dvc.lock")]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_no_mark_reaches_a_reader_before_show(study, server, here):
    in_repo(study, server, table())
    server.script = echoing
    keys = ("+study=sums", "judge=exact", "++samples.holdout={split:test}")
    keys += ("metric.breakdown=[topic]",)
    said = [here("plan", *keys).exits(0, 1), here("run", *keys).exits(0, 1)]
    assert "3 looks left" in said[0].text and not any(MARK in call.text for call in server.calls)
    said += [here("label", "--export", "moved/sheet.csv").exits(0)]
    said += [here("plan", *keys, "++samples.confirm=true").exits(0, 1)]
    said += [here("run", *keys, "--confirm", "--require", "better").exits(2)]
    assert study.report["holdout"]["look"] == 1 and study.report["n_manifest"] == 41
    for command in (("review",), ("label",), ("label", "--export", "moved/sealed.csv")):
        said.append(here(*command).exits(3))
        assert "--show" in said[-1].text
    said += [here("runs").exits(0), here("diff", "1", "2", "--out-dir", "moved").exits(3)]
    said += [here("plan", "+study=sums", "judge=exact").exits(0, 1)]
    assert "uses that part up" in said[-1].text
    said += [here("run", "+study=sums").exits(3)]
    assert "not one number" in said[-1].text
    said += [here("run", *keys, "--confirm").exits(0, 1), here("claim", "new", "held").exits(0, 1)]
    with pytest.raises(EvenhandError, match="show"):
        evenhand.load(study.root)
    assert [ran.text for ran in said if MARK in ran.text] == []
    assert [path for path, data in for_readers(study).items() if MARK.encode() in data] == []

    here("run", *keys, "--confirm", "--show").exits(0, 1)
    assert study.report["holdout"] == {"look": 1, "level": 0.03, "shown": True}
    assert f"{MARK}-id-100" in study.read("out/report/report.html")
    assert "0 looks left" in here("plan", *keys).text


def refusing(call):
    return web.json_response({"error": {"message": f"cannot read {call.text}"}}, status=400)


def crashing(sample, reply):
    if MARK in sample.sample_id and len(reply.text) > 20:
        raise ValueError(f"{sample.reference} is not {reply.text} in {sample['topic']}")
    return reply.text == sample.reference


def lenient(sample, reply):
    return MARK in reply.text


@pytest.mark.parametrize(
    ("script", "keys", "said"),
    [
        (refusing, {}, "HTTP 400"),
        (echoing, {"judge": "number"}, "not one number"),
        (echoing, {"judge": crashing}, "ValueError"),
        (echoing, {"judge": lenient}, "judge_failed_control"),
    ],
)
def test_no_error_of_a_look_holds_a_mark(drafts, capsys, script, keys, said):
    drafts.rows, drafts.server.script = table(), script
    samples = {"holdout": {"split": "test"}, "confirm": True}
    with pytest.raises(EvenhandError, match=said) as raised:
        drafts.run("Draft", samples=samples, **{"judge": "exact"} | keys)
    assert MARK not in str(raised.value) + "".join(capsys.readouterr())


def test_a_fault_in_a_held_out_row_is_named_by_its_place(drafts):
    drafts.rows = [*table(), *marked([100])]
    with pytest.raises(EvenhandError, match="also stands in row 21") as raised:
        drafts.explore("Draft", holdout={"split": "test"})
    assert MARK not in str(raised.value)


@pytest.mark.slow
def test_a_sealed_claim_is_exported_and_diffed_with_no_mark(study, server, here):
    in_repo(study, server, table())
    server.script = echoing
    here("run", "+study=sums", "judge=exact", "++samples.holdout={split:test}", "--confirm")
    said = [here("claim", "new", "held").exits(0, 1)]
    server.script = lambda call: f"{MARK}answera"
    said += [here("claim", "rerun", "held").exits(0, 1, 2)]
    said += [here("claim", "diff", "held", *flag).exits(0) for flag in ((), ("--json",))]
    assert "lost" in said[-2].text
    assert not any("#" in ran.text for ran in said[-2:])
    said += [here("claim", "export", "held", "--to", "held.zip").exits(0)]
    assert [ran.text for ran in said if MARK in ran.text] == []
    with zipfile.ZipFile(study.root / "held.zip") as archive:
        names = [name for name in archive.namelist() if MARK.encode() in archive.read(name)]
    assert names == ["reproductions/held/data/sums.jsonl"]
