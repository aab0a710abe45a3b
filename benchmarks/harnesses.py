"""The same job of sums, set up for evenhand and for each peer. Each returns the command to time."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from timing import Command

RELEASE = "3427966"
"""The commit of the last release."""
AT_ONCE = 256
ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
TEMPLATE = ("conf", "data", "ledger", "src/study")
TEMPLATE_FILES = ("dvc.yaml", "params.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore")
PEERS = {
    "lm-eval": ("0.4.13", ["lm-eval[api]=={}"]),
    "lm-eval-hf": ("0.4.13", ["torch==2.13.0", "lm-eval[hf]=={}"]),
    "inspect-ai": ("0.3.298", ["inspect-ai=={}", "openai"]),
}

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match

@task
def sums():
    fields = FieldSpec(id="sample_id", input="prompt", target="reference")
    return Task(dataset=json_dataset("sums.jsonl", fields), scorer=match(location="exact"))
"""
LM_EVAL_TASK = {
    "task": "sums",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": "sums.jsonl"},
    "test_split": "train",
    "output_type": "generate_until",
    "doc_to_text": "{{prompt}}",
    "doc_to_target": "{{reference}}",
    "generation_kwargs": {"until": ["\n"], "temperature": 0, "max_gen_toks": 256},
    "metric_list": [{"metric": "exact_match"}],
}


@dataclass(frozen=True)
class Job:
    url: str
    calls: int


def copy_template(folder: Path, root: Path = ROOT) -> None:
    for name in TEMPLATE:
        shutil.copytree(root / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / ".dvc").mkdir()
    for name in (*TEMPLATE_FILES, ".gitignore"):
        shutil.copy(root / name, folder / name)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def write_sums(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for n in range(count):
            row = {"sample_id": f"q{n}", "prompt": f"What is {n} + 7?", "reference": str(n + 7)}
            print(json.dumps(row), file=file)


def evenhand(folder: Path, job: Job, tools: Path) -> Command:
    return _study(folder, job, ROOT, BIN)


def release(folder: Path, job: Job, tools: Path) -> Command:
    root = installed_release(tools)
    return _study(folder, job, root, root / ".venv/bin")


def _study(folder: Path, job: Job, root: Path, programs: Path) -> Command:
    """Half as many samples as calls, on two arms, from start to report."""
    copy_template(folder, root)
    write_sums(folder / "data/samples.jsonl", job.calls // 2)
    model = {"provider": "openai", "id": "sums", "base_url": job.url}
    (folder / "conf/model/sums.yaml").write_text(json.dumps(model), encoding="utf-8")
    overrides = ["model=sums", "judge=exact", "arms=[plain,zero-shot]"]
    return Command([programs / "evenhand", "run", *overrides, f"calls.concurrency={AT_ONCE}"])


def lm_eval(folder: Path, job: Job, tools: Path) -> Command:
    write_sums(folder / "sums.jsonl", job.calls)
    (folder / "tasks").mkdir()
    (folder / "tasks/sums.yaml").write_text(json.dumps(LM_EVAL_TASK), encoding="utf-8")
    model = f"model=sums,base_url={job.url}/chat/completions,num_concurrent={AT_ONCE}"
    words = [installed("lm-eval", tools) / "lm_eval", "run", "--tasks", "sums"]
    words += ["--include_path", "tasks", "--model", "local-chat-completions", "--model_args", model]
    words += ["--apply_chat_template", "--log_samples", "--output_path", "out"]
    return Command(words, {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hub")})


def inspect(folder: Path, job: Job, tools: Path) -> Command:
    write_sums(folder / "sums.jsonl", job.calls)
    (folder / "sums.py").write_text(INSPECT_TASK, encoding="utf-8")
    words = [installed("inspect-ai", tools) / "inspect", "eval", "sums.py"]
    words += ["--model", "openai-api/local/sums", "--max-connections", str(AT_ONCE)]
    words += ["--temperature", "0", "--display", "none", "--no-log-realtime"]
    return Command(words, {"LOCAL_BASE_URL": job.url, "LOCAL_API_KEY": "none"})


def installed(peer: str, tools: Path) -> Path:
    """The bin folder of the peer's own environment, which is made the first time."""
    version, packages = PEERS[peer]
    home = tools / f"{peer}-{version}"
    if not (done := home / "installed").exists():
        print(f"Installing {peer} {version} in {home}, once.", flush=True)
        wanted, python = [name.format(version) for name in packages], home / "bin/python"
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        uv = shutil.which("uv", path=os.pathsep.join([str(BIN), os.environ["PATH"]]))
        with_uv = [uv, "pip", "install", "--compile-bytecode", "--python", python]
        with_pip = [python, "-m", "pip", "install"]
        # pip may be set up with a CPU build of PyTorch, which uv would pass over.
        use_uv = uv and not any(name.startswith("torch") for name in wanted)
        subprocess.run([*(with_uv if use_uv else with_pip), "--quiet", *wanted], check=True)
        done.touch()
    return home / "bin"


def installed_release(tools: Path) -> Path:
    """A checkout of the last release with its own .venv, which is made the first time."""
    root = tools / f"evenhand-{RELEASE}"
    if not (done := root / "installed").exists():
        print(f"Installing the release {RELEASE} in {root}, once.", flush=True)
        shutil.rmtree(root, ignore_errors=True)
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, root], check=True)
        subprocess.run(["git", "checkout", "--quiet", RELEASE], cwd=root, check=True)
        subprocess.run(["make", "setup"], cwd=root, check=True)
        # Its own Makefile may leave the libraries uncompiled. Some of their files cannot be.
        compiling = [
            root / ".venv/bin/python",
            "-m",
            "compileall",
            "-qq",
            "-j0",
            "src",
            ".venv/lib",
        ]
        subprocess.run(compiling, cwd=root, check=False, capture_output=True)
        done.touch()
    return root
