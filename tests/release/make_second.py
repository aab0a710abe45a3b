"""Makes second-release.zip through the commands alone. Run it with that release's own engine:

PYTHONPATH=tests python tests/release/make_second.py
"""

import csv
import tempfile
import zipfile
from pathlib import Path

from openpyxl import load_workbook

from support.project import Project
from support.released import SECOND_ARCHIVE, second_server

STUDIES = {
    "suite": """
tasks:
  small: {samples: {path: data/sums.jsonl, limit: 20}, judge: number}
  large: {samples: {path: data/large.jsonl}, judge: exact}
secondary:
  lenient: {judge: contains}
  wordy: {measure: output_tokens, max_ratio: 1.5}
""",
    "early": """
samples: {path: data/many.jsonl}
metric: {stop_early: true}
""",
    "outage": """
varies: [model]
arms: {large: {model: large}, small: {model: small}}
samples: {path: data/sums.jsonl}
metric: {margin: 0.05}
failures: {max_retries: 0}
secondary:
  wordy: {measure: output_tokens, max_ratio: 1.5}
""",
    "desk": """
varies: [model]
arms: {current: {model: desk}, proposed: {model: desk-any-case}}
samples: {path: data/tickets.jsonl, store: dvc}
""",
    "labelled": """
samples: {path: data/sums.jsonl, limit: 40}
""",
}
DESK = """\
def answer(request, any_case=False):
    text = request.prompt.lower() if any_case else request.prompt
    return "billing" if "refund" in text else "other"
"""
LEFT_OUT = {".git", "tmp", "__pycache__", "run.lock", "requirements.lock"}


def sums(numbers):
    return ({"sample_id": f"q{n}", "prompt": f"{n} + 100?", "reference": n + 100} for n in numbers)


def lay_out(repo, server):
    repo.write_rows("data/sums.jsonl", sums(range(64)))
    repo.write_rows("data/large.jsonl", sums(range(500, 520)))
    repo.write_rows("data/many.jsonl", sums(range(160)))
    tickets = (f"{'Refund' if n % 2 else 'Please refund'} order {n}" for n in range(24))
    repo.write_rows("data/tickets.jsonl", ({"prompt": t, "reference": "billing"} for t in tickets))
    for name, price in (("scripted", 100), ("large", 100), ("small", 10)):
        repo.add_model(name, server, id=name, price={"output_per_million": price})
    repo.write("desk.py", DESK)
    desk = "provider: python\nid: desk\n_target_: desk.answer\n"
    repo.write("conf/model/desk.yaml", desk)
    repo.write("conf/model/desk-any-case.yaml", f"{desk}options: {{any_case: true}}\n")
    repo.edit("conf/config.yaml", "model: smollm2 ", "model: scripted ")
    repo.edit("conf/config.yaml", "judge: one-word ", "judge: exact ")
    repo.edit("conf/config.yaml", "store: dvc ", "store: git ")
    for name, keys in STUDIES.items():
        own_arms = "defaults: [{override /arms: []}]\n" * ("arms:" in keys)
        head = f"# @package _global_\n{own_arms}name: {name}\nquestion: What does {name} show?"
        repo.write(f"conf/study/{name}.yaml", head + keys)


def label(row):
    return "yes" if row["output"].split()[-1] == row["reference"] else "no"


def fill_in_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"score": label(row)} for row in csv.DictReader(file)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def fill_in_workbook(path):
    book = load_workbook(path)
    header, *rows = book.worksheets[0].rows
    for row in rows:
        row[-1].value = label({key.value: one.value for key, one in zip(header, row, strict=True)})
    book.save(path)


with tempfile.TemporaryDirectory() as folder, second_server() as server:
    Project(folder).evenhand("init", "repo", "--requirement", "evenhand==0.1.0").exits(0)
    repo = Project(Path(folder) / "repo")
    lay_out(repo, server)
    for name in STUDIES:
        repo.evenhand("run", "--yes", f"+study={name}").exits(0, 1)
        if name == "labelled":
            repo.evenhand("label", "--export", "first.csv", "--n", "30").exits(0)
            fill_in_csv(repo.root / "first.csv")
            repo.evenhand("label", "--import", "first.csv").exits(0, 1)
            # This one is still with whoever filled it in.
            repo.evenhand("label", "--export", "second.xlsx", "--n", "40").exits(0)
            fill_in_workbook(repo.root / "second.xlsx")
        print(repo.evenhand("claim", "new", name).exits(0).text)
    for name in ("outage", "desk"):
        repo.evenhand("claim", "export", name, "--to", f"{name}.zip").exits(0)
    with zipfile.ZipFile(SECOND_ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(repo.root.rglob("*")):
            name = path.relative_to(repo.root)
            if path.is_file() and LEFT_OUT.isdisjoint(name.parts):
                archive.writestr(name.as_posix(), path.read_bytes())
