"""The rules for images, in process and at small sizes. tests/examples/ runs the commands."""

import base64
import re

import pytest
from PIL import Image

from evenhand.claims.copying import _with_own_outputs
from evenhand.config.validation import study_of
from evenhand.core.errors import InputError, Outage
from evenhand.core.files import read_lines
from evenhand.core.hashing import sha256
from evenhand.core.records.results import Result, Score
from evenhand.core.workspace import Workspace
from evenhand.engine import controls, generate, report, score
from evenhand.engine.freeze import freeze
from evenhand.engine.jobs.frozen import frozen_arm
from support.pictures import encoded, opened, upright
from support.project import Project
from support.scripted import Scripted
from support.studio import Studio, png

EDITS = ["Paint the blue square green.", "Paint the green square red."]
RESIZE = {"strategy": "resize_only"}


class Bench:
    """Two samples of 96x64, and editors that make 96x64 and 48x48."""

    def __init__(self, root, studio):
        self.project, self.workspace, self.studio = Project(root), Workspace(root), studio
        self.project.write("conf/prompts/plain.j2", "{{ prompt }}")
        picture = upright()
        picture.paste((220, 30, 30), (0, 0, 32, 32))
        picture.save(root / "a.png")
        picture.putpixel((90, 2), (0, 0, 0))
        picture.save(root / "b.png")
        self.samples()

    def samples(self, **second):
        row = {"prompt": "Paint the red square blue.", "box": [0, 0, 32, 32], "edits": EDITS}
        rows = [row | {"sample_id": name, "file": f"{name}.png"} for name in "ab"]
        self.project.write_rows("samples.jsonl", [rows[0], rows[1] | second])

    def study(self, two=None, *, more=None, **keys):
        model = {"provider": "openai_images", "id": "one", "base_url": self.studio.url}
        params = {
            "name": "images",
            "varies": ["model"],
            "samples": {"path": "samples.jsonl"},
            "model": model | {"edits": True, "sizes": ["96x64", "48x48"]},
            "decoding": {"size": "96x64", "quality": "low", "format": "png"},
            "judge": {"name": "drift"},
            "arms": {"one": {}, "two": {"model.id": "two"} | (two or {})} | (more or {}),
        }
        return study_of(params | keys, self.workspace.root, None)

    def freeze(self, *two, **keys):
        return freeze(self.workspace, self.study(*two, **keys))

    def run(self, *two, **keys):
        workspace, study = self.workspace, self.study(*two, **keys)
        freeze(workspace, study)
        controls.run(workspace, study)
        for arm in study.arms:
            generate.run(workspace, study, frozen_arm(workspace, study, arm))
        score.run(workspace, study)
        return report.run(workspace).report

    def first(self, arm):
        return next(read_lines(self.workspace.results(arm), Result))

    def image(self, arm, file):
        return opened(self.workspace.arm_store(arm).read(file))


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.delenv("EVENHAND_JOURNAL", raising=False)
    with Studio() as studio:
        yield Bench(tmp_path, studio)


SMALL = {"decoding": {"size": "48x48"}}
TEXT = {"model": {"provider": "openai", "id": "chat", "base_url": "http://127.0.0.1:1"}}
END_TO_END = {"mode": "end_to_end", "varies": ["model", "decoding.size"]}
BOTH_RESIZED = {"there": RESIZE, "back": RESIZE | SMALL}


@pytest.mark.parametrize(
    ("two", "keys", "said"),
    [
        ({"decoding": {"size": None}}, {}, "two makes images, and has no size.*one of 96x64"),
        ({"decoding": {"size": "64x64"}}, {}, "two does not make 64x64 natively"),
        ({"model.edits": False}, {}, "only makes images from text, which cannot stand in"),
        ({"model.sizes": []}, {}, "does not say which sizes it edits natively"),
        (TEXT, {}, "two makes no images, though other arms do"),
        (TEXT | {"strategy": "edit_chain"}, {}, "two makes text, which edit_chain cannot"),
        ({"strategy": "self_critique"}, {}, "two makes images, which self_critique cannot"),
        (SMALL, {"varies": ["model", "decoding"]}, "one native size.*decoding.size=96x64 for all"),
        (
            SMALL | {"model.sizes": ["48x48"], "model.id": "x"},
            {"more": {"one": {"model.sizes": ["96x64"]}}},
            "They share none",
        ),
        ({}, SMALL, "a.png is 96x64, and the arms edit at 48x48.*preprocess.size=48x48"),
        ({}, {"more": {"floor": RESIZE}}, "under model_only nothing is resized"),
        ({}, END_TO_END, "resizing to 96x64 and back, and no arm shows"),
        (SMALL, END_TO_END | {"more": {"floor": RESIZE}}, "two includes resizing to 48x48"),
        ({}, {"strategy": {"name": "edit_chain", "n": 4}}, "a chain of 4 needs 3 more"),
    ],
)
def test_a_study_that_breaks_a_rule_stops_at_freeze(bench, two, keys, said):
    with pytest.raises(InputError, match=said):
        bench.freeze(two, **keys)


def test_a_sample_with_no_image_cannot_be_generated_in_place_of_an_edit(bench):
    bench.samples(file=None)
    with pytest.raises(InputError, match='Sample "b" has no image to edit'):
        bench.freeze()


def test_a_chain_needs_images(bench):
    bench.project.write_rows("samples.jsonl", [{"prompt": "A house."}])
    with pytest.raises(InputError, match="edit_chain works on a sample's image"):
        bench.freeze(strategy="edit_chain")


def test_a_quality_left_to_different_models_must_be_declared(bench):
    def critical(*two, **keys):
        found = bench.freeze(*two, decoding={"size": "96x64", "format": "png"}, **keys).findings
        return [one.message for one in found if one.level == "critical"]

    assert "two leaves decoding.quality to its server" in critical()[1]
    assert not critical(unaligned=[{"arm": "*", "item": "decoding.quality", "note": "none has it"}])
    assert not critical({"model.id": "one"})


def test_another_native_size_must_be_declared_end_to_end(bench):
    found = bench.freeze(SMALL, more=BOTH_RESIZED, mode="end_to_end").findings
    assert [(one.code, one.arm) for one in found if one.level == "critical"] == [
        ("undeclared_difference", "two")
    ]


def test_end_to_end_resizes_there_and_back_and_keeps_what_was_returned(bench):
    made = bench.run(SMALL, more=BOTH_RESIZED, **END_TO_END)
    result = bench.first("two")
    [returned], [judged] = result.steps[0].files, result.files
    assert bench.image("two", returned).size == (48, 48)
    assert returned.sha256 in bench.studio.returned["openai_images"]
    assert bench.image("two", judged).size == (96, 64)
    assert result.input_sha256 == bench.first("one").input_sha256
    assert bench.first("one").steps == ()
    assert made.arms["there"].score == pytest.approx(0)
    assert made.arms["back"].score > 1
    assert made.arms["back"].cost.calls == 0
    assert made.level == "ok"
    assert "params_missing" not in {one.code for one in made.findings}
    assert [one.arm for one in made.protocol.unaligned if "48x48" in one.note] == ["two", "back"]


def test_resizing_alone_is_reported_and_never_ranked(bench):
    made = bench.run(SMALL, more={"three": {"model.id": "three"}} | BOTH_RESIZED, **END_TO_END)
    assert {rank.arm for rank in made.ranking} == {"one", "two", "three"}
    assert [one.arm for one in made.comparisons] == ["two", "three"]
    assert "Of 3 arms" in made.conclusion
    assert "Resizing by itself scores" in made.conclusion


def test_one_editor_is_compared_with_resizing_alone(bench):
    made = bench.run(arms={"one": SMALL, "floor": RESIZE | SMALL}, **END_TO_END)
    assert [(one.arm, one.baseline) for one in made.comparisons] == [("floor", "one")]


def test_a_change_of_mode_is_an_amendment(bench):
    bench.run()
    made = bench.run(more={"floor": RESIZE}, **END_TO_END)
    assert made.amendments[0].changes == ('mode: "model_only" to "end_to_end"',)


def test_each_edit_in_a_chain_takes_the_last_and_is_held_against_step_zero(bench):
    def shifted(image):
        return png(image.transform(image.size, Image.Transform.AFFINE, (1, 0, 1, 0, 1, 0)))

    bench.studio.finish["openai_images"] = shifted
    bench.run(strategy="edit_chain")
    result, studio = bench.first("one"), bench.studio
    assert [step.sent for step in result.steps[1:]] == EDITS
    assert {step.files[0].sha256 for step in result.steps[:2]} <= set(
        studio.received["openai_images"]
    )
    colours = [bench.image("one", step.files[0]).getpixel((8, 8)) for step in result.steps]
    assert [colour.index(max(colour)) for colour in colours] == [2, 1, 0]
    # Each step moves the image by as much as the last, so only against step 0 does drift grow.
    scored = next(read_lines(bench.workspace.scores("one"), Score))
    first, second, third = scored.step_scores
    assert first + 10 < second < third == scored.score


def test_a_chain_with_no_edits_column_pays_for_the_same_prompt_at_each_step(bench):
    row = {"file": "a.png", "prompt": "Paint the green square blue.", "box": [0, 0, 32, 32]}
    bench.project.write_rows("samples.jsonl", [row])
    bench.run(strategy={"name": "edit_chain", "n": 4})
    assert len(bench.studio.received["openai_images"]) == 8


def test_no_drift_at_all_is_not_taken_for_right_or_wrong(bench):
    arm = bench.run(strategy="edit_chain").arms["one"]
    assert {step.interval for step in arm.steps} == {arm.interval}
    assert arm.interval[1] > 1


def test_a_model_judge_is_sent_the_input_and_the_output_that_was_resized_back(bench):
    def grade(call):
        if isinstance(call.text, str):  # a control
            return "VERDICT: PASS" if re.search(r"is (42|Lima)\.", call.text) else "VERDICT: FAIL"
        urls = [part["image_url"]["url"] for part in call.text if part["type"] == "image_url"]
        images = [opened(base64.b64decode(url.partition(",")[2])) for url in urls]
        seen = [(image.size, image.getpixel((8, 8))[0] > 100) for image in images]
        return "VERDICT: PASS" if seen == [((96, 64), True), ((96, 64), False)] else "VERDICT: FAIL"

    with Scripted(grade) as grader:
        model = {"provider": "openai", "id": "grader", "base_url": grader.url}
        judge = {"name": "llm", "model": model, "criteria": "The edit was made."}
        made = bench.run(SMALL, more=BOTH_RESIZED, judge=judge, **END_TO_END)
    assert [arm.score for arm in made.arms.values()] == [1, 1, 0, 0]


def test_a_chain_stops_at_the_edit_that_comes_back_at_another_size(bench):
    def halves_green(image):
        return png(image.reduce(2) if image.getpixel((8, 8))[1] > 100 else image)

    bench.studio.finish["openai_images"] = halves_green
    bench.run(strategy="edit_chain")
    result = bench.first("one")
    assert (result.status, result.calls) == ("invalid_output", 2)
    assert result.reason.startswith("edit 2: wrong size: the image is 48x32 and not 96x64")


def test_only_the_first_image_of_a_sample_is_resized(bench):
    bench.samples(file=["b.png", "a.png"])
    study = bench.study(SMALL, more=BOTH_RESIZED, **END_TO_END)
    freeze(bench.workspace, study)
    *_, prompt = frozen_arm(bench.workspace, study, study.arms[1]).prompts()
    assert [file.width for file in prompt.messages[-1].files] == [48, 96]


def recorded(bench, **rows):
    table = [{"sample_id": name, **row} for name, row in rows.items()]
    bench.project.write_rows("theirs/table.jsonl", table)
    model = {"provider": "recorded", "id": "theirs", "edits": True, "sizes": ["96x64"]}
    return {"model": model | {"outputs": {"path": "theirs/table.jsonl"}}, "model.id": "theirs"}


def test_recorded_images_are_held_to_the_same_rules(bench):
    bench.run(recorded(bench, a={"output_file": "../a.png"}, b={"output": "I drew it."}))
    played, wordy = read_lines(bench.workspace.results("two"), Result)
    assert played.files[0].sha256 == sha256((bench.workspace.root / "a.png").read_bytes())
    assert (wordy.status, wordy.reason) == ("invalid_output", "the reply holds no image")


def test_an_edit_to_a_recorded_image_changes_the_arms_job(bench):
    arm, jobs = recorded(bench, a={"output_file": "out.png"}), set()
    with pytest.raises(InputError, match=r'row 1: there is no file "out\.png"'):
        bench.freeze(arm)
    for format in ("png", "jpeg"):
        (bench.workspace.root / "theirs/out.png").write_bytes(encoded(upright(), format))
        bench.freeze(arm)
        jobs.add(bench.workspace.job("two").read_bytes())
    assert len(jobs) == 2


def test_a_claim_gets_a_copy_of_the_recorded_images(bench):
    root, arm = bench.workspace.root, recorded(bench, a={"output_file": "../a.png"})
    table = (
        root / "claim" / _with_own_outputs(arm, root, root / "claim")["model"]["outputs"]["path"]
    )
    assert table.is_file()
    assert (table.parent / "../a.png").read_bytes() == (root / "a.png").read_bytes()


def test_an_ollama_model_with_no_vision_stops_the_run(bench):
    bench.studio.pages["/api/show"] = {"capabilities": ["completion"]}
    model = {"provider": "ollama", "id": "one", "base_url": bench.studio.url}
    with pytest.raises(Outage, match="has no vision, so it never saw the image"):
        bench.run(model=model, decoding={})
