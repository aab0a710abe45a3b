"""The shipped study on the real small model, by each of its three routes."""

import pytest

from evenhand.core.hashing import sha256_file
from support.data import DATA, needs_data
from support.servers import llama_server, ollama, small_gguf

pytestmark = pytest.mark.model

SMALL = ("samples.limit=6", "decoding.max_tokens=48", "calls.timeout_s=300")


def check_run(project, *overrides):
    project.evenhand("run", *SMALL, *overrides).exits(0, 1)
    rows = project.results("few-shot")
    assert [row["status"] for row in rows] == ["ok"] * 6
    assert all(row["usage"]["input_tokens"] > 50 for row in rows)
    arms = project.report["arms"]
    assert arms["few-shot"]["score"] > arms["zero-shot"]["score"]
    assert rows[0]["identity"]["quantisation"] == "F16"
    return rows[0]["identity"]


def test_the_embedded_engine_runs_the_study_and_holds_to_a_pinned_digest(project):
    identity = check_run(project)
    assert identity["digest"] == sha256_file(small_gguf())
    assert identity["server"].startswith("xllamacpp")
    assert str(small_gguf().parent) not in project.read("out/report/report.json")
    assert project.evenhand("gguf").exits(0).text.strip() == str(small_gguf().resolve())
    assert "pinned to the digest abc" in project.evenhand("run", "model.digest=abc").exits(3).text


def test_llama_server_runs_the_study(project, tmp_path):
    with llama_server(tmp_path) as url:
        identity = check_run(project, "model=llama-server", f"model.base_url={url}")
    assert identity["digest"] == sha256_file(small_gguf())
    assert identity["server"]


THINKING = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n"
    "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>\n"
    "{{ end }}<|im_start|>assistant\n{{ if .Think }}<think>{{ end }}"
)


def test_ollama_runs_the_study_and_each_of_its_traps_stops_one(project, tmp_path):
    with ollama(tmp_path, thinker=THINKING) as url:
        model = ("model=ollama", f"model.base_url={url}")
        identity = check_run(project, *model)
        assert len(identity["digest"]) == 64
        assert identity["server"].startswith("Ollama")

        def stopped(*overrides):
            return project.evenhand("run", *SMALL, *model, *overrides).exits(3).text

        assert "ollama pull absent" in stopped("model.id=absent")
        assert "thinking off" in stopped(
            "model.id=thinker", "decoding.think=true", "decoding.max_tokens=3"
        )
        project.write("conf/prompts/zero-shot.j2", "one two three " * 300 + "{{ prompt }}")
        assert "context" in stopped("model.context=256", "arms=[zero-shot]")


@pytest.mark.slow
@needs_data
def test_gsm8k_runs_through_overrides_alone(project):
    project.evenhand(
        "run",
        f"samples.path={DATA / 'gsm8k/test.jsonl'}",
        "samples.columns={prompt:question,reference:answer}",
        "samples.extract=#### (.*)",
        "samples.limit=3",
        "arms=[plain,step-by-step]",
        "judge=number",
        "decoding.max_tokens=24",
        "failures.truncated=score",
        "failures.unparsable=wrong",
    ).exits(1)
    assert project.report["n_common"] == 3
    assert "truncated_outputs" in project.findings
