"""The checkpoints example, through the real commands."""

import gguf
import pytest

FOLDER = ("+study=checkpoints", "checkpoints=runs", "varies=[model]")


def save(path, template="{{ messages }}", tokens=("a", "b"), kind="F16"):
    """A GGUF file with no tensors, which is enough to plan on."""
    path.parent.mkdir(exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(path.name)
    writer.add_chat_template(template)
    writer.add_token_list(tokens)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


@pytest.mark.parametrize(
    ("other", "named", "item"),
    [
        ({"template": "Be brief. {{ messages }}"}, "the chat template", "template"),
        ({"tokens": ("a", "c")}, "tokenizer", "tokenizer"),
        ({"kind": "Q4_0"}, "quantisation", "quantisation"),
    ],
)
def test_checkpoints_may_differ_only_in_training(project, other, named, item):
    save(project.root / "runs/step-900.gguf")
    save(project.root / "runs/step-1000.gguf", **other)
    ran = project.evenhand("run", *FOLDER).exits(2)
    assert f"step-1000 differs from step-900 in {named}" in ran.text
    project.evenhand("plan", *FOLDER, f"varies=[model,{item}]").exits(0)


def test_a_sample_in_the_training_data_is_named_despite_spacing_and_case(project):
    sample = project.rows("data/samples.jsonl")[40]
    copy = sample["prompt"].upper().replace(" ", " \n\t")
    project.write_rows("train/a.jsonl", [{"text": "Other."}, {"text": f"Before. {copy} After."}])
    search = ("samples.limit=null", "samples.training_data=[train]")
    ran = project.evenhand("plan", "+study=checkpoints", *search).exits(1)
    assert "leakage: The whole input of 1 sample stands in train" in ran.text
    assert sample["sample_id"] in ran.text


@pytest.mark.slow
@pytest.mark.model
def test_three_real_quantisations_give_a_curve_with_intervals(project):
    project.evenhand("run", "+study=checkpoints", "samples.limit=4").exits(0, 1)
    curve, arms = project.report["curve"], project.report["arms"]
    assert [(one["arm"], one["step"]) for one in curve] == [("Q4_0", 4), ("Q8_0", 8), ("F16", 16)]
    assert all(one["interval"][0] <= one["score"] <= one["interval"][1] for one in curve)
    served = [arm["served"]["identities"][0] for arm in arms.values()]
    assert [one["quantisation"] for one in served] == list(arms)
    assert len({one["digest"] for one in served}) == 3
