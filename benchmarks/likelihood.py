"""`likelihood` on the embedded engine beside lm-evaluation-harness with transformers, as a ratio.

    python benchmarks/likelihood.py [--rows 40] [--threads N] [--tools DIR]

Both score every option of the questions in mmlu-pro/likelihood.jsonl, under the folder that
EVENHAND_DATA_MIRROR names, with the default model on the CPU. Each is timed from start to report,
after a job of one question that fetches the model. The exit status is 1 where evenhand takes over
twice as long, or where any of its numbers is over 0.1 from the peer's.
"""

import argparse
import compileall
import json
import os
import sys
from pathlib import Path
from typing import Any

import harnesses
from harnesses import BIN, ROOT, Command
from peers import Cost, middle, new_folder, timed

from evenhand.config.yaml import read_yaml

MOST_RATIO, MOST_GAP = 2, 0.1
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


def evenhand(rows: Rows, env: dict[str, str], tools: Path) -> Outcome:
    with new_folder() as folder:
        harnesses.copy_template(folder)
        write_rows(folder / "data/samples.jsonl", rows)
        cost = timed(Command([BIN / "evenhand", "run", *STUDY], env), folder)
        results = {
            one["sample_id"]: one for one in read_rows(folder / "out/arms/plain/results.jsonl")
        }
    return cost, [one for row in rows for one in results[str(row["sample_id"])]["logprobs"]]


def lm_eval(rows: Rows, env: dict[str, str], tools: Path) -> Outcome:
    model = read_yaml(ROOT / "conf/model/smollm2.yaml")
    weights = f"pretrained={model['id']},revision={model['revision']},dtype=float32"
    words = [harnesses.installed("lm-eval-hf", tools) / "lm_eval", "run", "--tasks", "questions"]
    words += ["--include_path", "tasks", "--model", "hf", "--model_args", weights]
    words += ["--device", "cpu", "--batch_size", "8", "--log_samples", "--output_path", "out"]
    with new_folder() as folder:
        write_rows(folder / "questions.jsonl", rows)
        (folder / "tasks").mkdir()
        write_rows(folder / "tasks/questions.yaml", [LM_EVAL_TASK])
        cost = timed(Command(words, env | {"HF_DATASETS_CACHE": str(folder / "cache")}), folder)
        [log] = folder.glob("out/*/samples_*.jsonl")
        logged = sorted(read_rows(log), key=lambda one: one["doc_id"])
    return cost, [float(option[0]) for one in logged for option in one["filtered_resps"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, help="only the first so many questions")
    parser.add_argument("--threads", help="for both; by default each takes every core")
    parser.add_argument("--tools", type=Path, default=ROOT / ".tools", help="for the peer")
    options = parser.parse_args()
    path = Path(os.environ.get("EVENHAND_DATA_MIRROR", "")) / "mmlu-pro/likelihood.jsonl"
    if not path.is_file():
        parser.error(f"there is no {path}; name the public data's folder in EVENHAND_DATA_MIRROR")
    wanted = ("sample_id", "prompt", "options", "reference")
    rows = [{key: row[key] for key in wanted} for row in read_rows(path)[: options.rows]]
    names = ("LLAMA_ARG_THREADS", "OMP_NUM_THREADS") if options.threads else ()
    env, tools = dict.fromkeys(names, options.threads), options.tools.resolve()

    compileall.compile_dir(ROOT / "src", quiet=1)
    print(f"{len(rows)} questions, {sum(len(row['options']) for row in rows)} options", flush=True)
    seconds, numbers = [], []
    for name, tool in (("evenhand", evenhand), ("lm-eval", lm_eval)):
        tool(rows[:1], env, tools)
        cost, logprobs = tool(rows, env, tools)
        seconds.append(middle(name, [cost]).seconds)
        numbers.append(logprobs)
    ratio = seconds[0] / seconds[1]
    gap = max(abs(ours - theirs) for ours, theirs in zip(*numbers, strict=True))
    print(f"\nOur time over lm-eval's     {ratio:5.2f}  at most {MOST_RATIO}")
    print(f"Widest gap in log-likelihood {gap:.3f}  at most {MOST_GAP}")
    return int(ratio > MOST_RATIO or gap > MOST_GAP)


if __name__ == "__main__":
    sys.exit(main())
