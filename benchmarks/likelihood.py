"""The row of speed.py that sets `likelihood` beside lm-evaluation-harness with transformers.

Both score every option of the questions in mmlu-pro/likelihood.jsonl, under the folder that
EVENHAND_DATA_MIRROR names, with the default model on the CPU. Each is timed from start to report,
after a job of one question that fetches the model.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import harnesses
from harnesses import BIN, ROOT
from timing import Command, Cost, Ratio, middle, new_folder, timed

from evenhand.config.yaml import read_yaml

STUDY = (
    *("arms=[plain]", "judge=label", "strategy.name=likelihood", "+samples.choices=options"),
    "secondary={}",
)
LM_EVAL_TASK = {
    "task": "questions",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": "questions.jsonl"},
    "test_split": "train",
    "output_type": "multiple_choice",
    "doc_to_text": "{{prompt}}",
    "doc_to_choice": "options",
    "doc_to_target": "{{'ABCDEFGHIJ'.index(reference)}}",
    "metric_list": [{"metric": "acc"}],
}

Rows = list[dict[str, Any]]
Outcome = tuple[Cost, list[float]]
"""What a job took, and the log-likelihood of every option."""


def read_rows(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_rows(path: Path, rows: Rows) -> None:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def evenhand(rows: Rows, tools: Path) -> Outcome:
    with new_folder() as folder:
        harnesses.copy_template(folder)
        write_rows(folder / "data/samples.jsonl", rows)
        cost = timed(Command([BIN / "evenhand", "run", *STUDY]), folder)
        results = {
            one["sample_id"]: one for one in read_rows(folder / "out/arms/plain/results.jsonl")
        }
    return cost, [one for row in rows for one in results[str(row["sample_id"])]["logprobs"]]


def lm_eval(rows: Rows, tools: Path) -> Outcome:
    model = read_yaml(ROOT / "conf/model/smollm2.yaml")
    weights = f"pretrained={model['id']},revision={model['revision']},dtype=float32"
    words = [harnesses.installed("lm-eval-hf", tools) / "lm_eval", "run", "--tasks", "questions"]
    words += ["--include_path", "tasks", "--model", "hf", "--model_args", weights]
    words += ["--device", "cpu", "--batch_size", "8", "--log_samples", "--output_path", "out"]
    with new_folder() as folder:
        write_rows(folder / "questions.jsonl", rows)
        (folder / "tasks").mkdir()
        write_rows(folder / "tasks/questions.yaml", [LM_EVAL_TASK])
        cost = timed(Command(words, {"HF_DATASETS_CACHE": str(folder / "cache")}), folder)
        [log] = folder.glob("out/*/samples_*.jsonl")
        logged = sorted(read_rows(log), key=lambda one: one["doc_id"])
    return cost, [float(option[0]) for one in logged for option in one["filtered_resps"]]


def likelihood(options: argparse.Namespace) -> list[Ratio]:
    path = Path(os.environ.get("EVENHAND_DATA_MIRROR", "")) / "mmlu-pro/likelihood.jsonl"
    if not path.is_file():
        print(f"likelihood is left out, since there is no {path}. Set EVENHAND_DATA_MIRROR.")
        return []
    wanted = ("sample_id", "prompt", "options", "reference")
    rows = [{key: row[key] for key in wanted} for row in read_rows(path)]
    print(f"likelihood: {sum(len(row['options']) for row in rows)} options", flush=True)
    seconds, numbers = [], []
    for name, tool in (("evenhand", evenhand), ("lm-eval", lm_eval)):
        tool(rows[:1], options.tools)
        cost, logprobs = tool(rows, options.tools)
        seconds.append(middle(name, [cost]).seconds)
        numbers.append(logprobs)
    gap = max(abs(ours - theirs) for ours, theirs in zip(*numbers, strict=True))
    return [
        Ratio("likelihood: time / lm-eval with transformers", seconds[0] / seconds[1], 2),
        Ratio("likelihood: widest gap from its figures", gap, 0.1),
    ]
