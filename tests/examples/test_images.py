"""The four examples with images, through the real commands and the real wire formats."""

import hashlib
import itertools

import pytest
from PIL import Image, ImageFilter

from support.pictures import encoded, opened
from support.studio import KEYS, Studio, png

EDITORS = ("gpt-image", "gemini-image")
FEW = ("samples.limit=2", "decoding.repeats=1")


@pytest.fixture
def keyless(project):
    project.env = {name: value for name, value in project.env.items() if name not in KEYS}
    return project


@pytest.mark.parametrize("name", ["vision", "text-to-image", "image-edit", "image-edit-end-to-end"])
def test_plan_works_with_no_key_and_names_those_that_are_missing(keyless, name):
    text = keyless.evenhand("plan", f"+study={name}", "samples.limit=2").exits(0).text
    assert "OPENAI_API_KEY is not set" in text
    assert "GEMINI_API_KEY is not set" in text


def test_run_with_no_key_names_it(keyless):
    assert "_API_KEY, which is not set" in keyless.evenhand("run", "+study=vision").exits(3).text


@pytest.mark.slow
def test_every_provider_is_sent_the_same_upright_bytes_and_no_others(project):
    providers = ("openai", "gemini", "anthropic", "ollama")
    arms = [f"arms.{name}.model={name}" for name in providers[2:]]
    unset = ("decoding.temperature=null", "decoding.seed=null")
    with Studio() as studio:
        studio.serve(project, *providers)
        studio.pages["/api/tags"] = {"models": [{"name": "smollm2"}]}
        project.evenhand("run", "+study=vision", "--yes", *arms, *unset).exits(1)

        samples = {
            row["sample_id"]: row["files"] for row in project.rows("out/frozen/samples.jsonl")
        }
        frozen = sorted(file["sha256"] for files in samples.values() for file in files)
        assert {name: sorted(studio.received[name]) for name in providers} == dict.fromkeys(
            providers, frozen
        )
        # The server counts the dots in the top half, so an image on its side would lose points.
        assert [arm["score"] for arm in project.report["arms"].values()] == [1] * 4
        paths = {
            name: f"out/frozen/files/{files[0]['sha256']}.png" for name, files in samples.items()
        }
        for name in ("phone", "cmyk", "16-bit-grey", "transparent"):
            image = opened((project.root / paths[name]).read_bytes())
            assert (image.mode, image.size, image.info) == ("RGB", (256, 192), {})
            assert min(image.getpixel((0, 0))) > 245
            assert image.convert("L").getextrema()[0] < 100

        phone = project.root / paths["phone"]
        again = encoded(opened(phone.read_bytes()), compress_level=1)
        phone.chmod(0o644)
        phone.write_bytes(again)
        text = project.evenhand("stage", "generate", "gemini").exits(2).text
        assert "input_mismatch" in text
        assert "dots/phone.jpg" in text
        assert hashlib.sha256(again).hexdigest() not in studio.received["gemini"]

    rows = project.results("gpt")
    rows[0]["input_sha256"] = hashlib.sha256(again).hexdigest()
    project.write_rows("elsewhere.jsonl", rows)
    arms = ("--arm", "ours=out/arms/gpt/results.jsonl", "--arm", "theirs=elsewhere.jsonl")
    manifest = ("--manifest", "out/frozen/manifest.jsonl")
    text = project.evenhand("intersect", *manifest, *arms, "--out-dir", "elsewhere").text
    assert "input_mismatch" in text


def test_text_to_image_stores_what_came_back_and_judges_it(project):
    def mirrored(image):
        return encoded(image.rotate(180), "jpeg")

    with Studio(gemini=mirrored) as studio:
        studio.serve(project, *EDITORS)
        project.evenhand("run", "+study=text-to-image", *FEW).exits(0)
    assert [arm["score"] for arm in project.report["arms"].values()] == [1, 0]
    stored = (project.root / "out/arms/gemini/files").glob("*.jpg")
    assert {hashlib.sha256(path.read_bytes()).hexdigest() for path in stored} == set(
        studio.returned["gemini"]
    )
    assert project.results("gpt")[0]["revised_prompt"].endswith("No shadows.")


@pytest.mark.slow
def test_an_edit_of_another_size_and_one_that_does_not_decode_are_named(project):
    def halved(image):
        return png(image.reduce(2))

    def cut_short(image):
        return png(image)[:2000]

    faults = itertools.cycle([halved, cut_short, png])
    with Studio(gemini=lambda image: next(faults)(image)) as studio:
        studio.serve(project, *EDITORS)
        project.evenhand("run", "+study=image-edit", "samples.limit=3", FEW[1]).exits(1)
    arm = project.report["arms"]["gemini"]
    assert arm["status_counts"] == {"ok": 1, "invalid_output": 2}
    assert "wrong size: the image is 512x512 and not 1024x1024" in project.read(
        "out/report/report.html"
    )
    assert "the returned image does not decode" in arm["reasons"]
    kept = {row["files"][0]["sha256"] for row in project.results("gemini")}
    assert kept == set(studio.returned["gemini"])


@pytest.mark.slow
def test_end_to_end_shows_what_resizing_costs_without_loading_the_default_model(project):
    def blurred(image):
        return png(image.filter(ImageFilter.BoxBlur(2)))

    project.edit("conf/model/smollm2.yaml", "id: ", "id: no-such-folder/")
    with Studio(gemini=blurred) as studio:
        studio.serve(project, *EDITORS)
        ran = project.evenhand("run", "+study=image-edit-end-to-end", "samples.limit=1", FEW[1])
    assert "Resizing by itself scores" in ran.exits(0).text
    scores = {name: arm["score"] for name, arm in project.report["arms"].items()}
    assert scores["gpt"] == pytest.approx(scores["resize-gpt"], abs=0.01)
    assert 0 < scores["resize-gemini"] < 1 < scores["gemini"]
    [step] = project.results("gemini")[0]["steps"]
    path = project.root / f"out/arms/gemini/files/{studio.returned['gemini'][0]}.png"
    assert step["files"][0]["sha256"] == path.stem
    with Image.open(path) as returned:
        assert returned.size == (1264, 848)
