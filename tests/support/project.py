"""A copy of the template in a folder of its own, worked on through the real commands."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.data import ROOT
from support.template import IDENTITY

SHIPPED = ("conf", "data", "src/study", ".dvc/plots")
SHIPPED_FILES = (
    *("dvc.yaml", "params.yaml", "ledger/README.md", ".dvc/config", ".dvc/.gitignore"),
    *(".dvcignore", ".gitignore", ".gitattributes"),
)


@dataclass
class Ran:
    code: int
    text: str
    """Standard output and standard error together."""

    def exits(self, *codes):
        assert self.code in codes, self.text
        assert "Traceback" not in self.text, self.text
        return self


class Project:
    def __init__(self, root):
        self.root = Path(root)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {**os.environ, **IDENTITY, "PATH": path, "COLUMNS": "200"}
        self.env.pop("EVENHAND_JOURNAL", None)

    @classmethod
    def copy(cls, root, *more):
        """As a zip download would be, with no git repository. `more` are further folders."""
        for name in (*SHIPPED, *more):
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in SHIPPED_FILES:
            (root / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, root / name)
        return cls(root)

    def start(self, *command):
        """A process that the test can kill."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = [str(word) for word in command]
        return subprocess.Popen(command, cwd=self.root, env=self.env, encoding="utf-8", **pipes)

    def call(self, *command, typed=""):
        with self.start(*command) as process:
            try:
                text, _ = process.communicate(typed, timeout=600)
            finally:
                process.kill()
        return Ran(process.returncode, text)

    def evenhand(self, *arguments, typed=""):
        return self.call("evenhand", *arguments, typed=typed)

    def commit(self):
        for command in (("init", "-q"), ("add", "-A"), ("commit", "-q", "-m", "Study")):
            self.call("git", *command).exits(0)

    def clone(self, root):
        self.call("git", "clone", "-q", ".", root).exits(0)
        return Project(root)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def write_rows(self, name, rows):
        self.write(name, "".join(json.dumps(row) + "\n" for row in rows))

    def rows(self, name):
        return [json.loads(line) for line in self.read(name).split("\n") if line]

    def add_model(self, name, server, **keys):
        """conf/model/NAME.yaml for a Scripted server. With `version=None` it is probed."""
        keys = {"version": "1", **keys}
        model = {"provider": "openai", "id": "scripted", "base_url": f"{server.url}/v1", **keys}
        self.write(f"conf/model/{name}.yaml", json.dumps(model))

    def results(self, arm):
        return self.rows(f"out/arms/{arm}/results.jsonl")

    @property
    def report(self):
        return json.loads(self.read("out/report/report.json"))

    @property
    def findings(self):
        return {found["code"] for found in self.report["findings"]}
