"""Runs `evenhand compare` and `intersect` on rows that a test gives."""

import json
from dataclasses import dataclass
from pathlib import Path

from evenhand.cli import execute

FIXTURES = Path(__file__).parents[1] / "engine/compare/fixtures"


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def sums(n=40):
    return [
        {"sample_id": f"q{i}", "prompt": f"What is {i} + {10 * i}?", "reference": str(11 * i)}
        for i in range(1, n + 1)
    ]


def answers(right, n=40, **fields):
    """Results for `sums`, of which the first `right` are right."""
    return [
        {"sample_id": f"q{i}", "output": str(11 * i + (i > right)), **fields}
        for i in range(1, n + 1)
    ]


def scores(values):
    return [{"sample_id": f"q{i}", "score": value} for i, value in enumerate(values, 1)]


@dataclass
class Ran:
    exit: int
    out: str
    error: str
    folder: Path

    @property
    def report(self):
        assert self.exit != 3, self.error
        return json.loads((self.folder / "report.json").read_text(encoding="utf-8"))

    @property
    def codes(self):
        """Of the warnings and critical findings."""
        return {each["code"] for each in self.report["findings"] if each["level"] != "note"}

    @property
    def scores(self):
        return [arm["score"] for arm in self.report["arms"].values()]

    def counts(self, arm):
        return self.report["arms"][arm]["status_counts"]

    def refused(self, *words):
        assert self.exit == 3, self.out
        assert [word for word in words if word not in self.error] == [], self.error
        assert "Traceback" not in self.error
        return True


class Command:
    """Samples and arms are rows or paths."""

    def __init__(self, name, folder, capsys):
        self.name, self.folder, self.capsys = name, folder, capsys

    def __call__(self, *flags, samples=None, **arms):
        argv = [self.name, "--out-dir", self.folder / "report", *flags]
        if samples is not None:
            argv += ["--samples", self._path("samples", samples)]
        for name, rows in arms.items():
            argv += ["--arm", f"{name}={self._path(name, rows)}"]
        code = execute([str(argument) for argument in argv])
        return Ran(code, *self.capsys.readouterr(), self.folder / "report")

    def _path(self, name, rows):
        return rows if isinstance(rows, Path) else write_rows(self.folder / f"{name}.jsonl", rows)
