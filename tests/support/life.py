"""A repo's life: seeded steps, after each of which a run must give a first run's scores."""

import io
import json
import random
import re
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout

from evenhand.cli import execute
from support.changing import on, sums_study
from support.project import Project, Ran
from support.scripted import Scripted

PRIVATE = "Confidential"
RUN = ("run", "+study=sums")
JUDGE = """\
from evenhand import accept, judge, reject


@judge(needs_reference=True, controls=[accept("7.", reference="7"), reject("8", reference="7")])
def mine(sample, reply):
    return reply.text.strip(". ") == sample.reference and not sample.reference.endswith("{}")
"""
APP = """\
import re
from pathlib import Path

from life_limits import LIMIT


def answer(request):
    n = int(re.findall(r"(\\d+) \\+ 100", request.prompt)[-1])
    return str(n + 100 if n < LIMIT and n % int(Path("every.txt").read_text()) else 0)
"""


def command(project, *arguments):
    """Runs it inside this process, which is much quicker than starting one."""
    path, text = list(sys.path), io.StringIO()
    try:
        with chdir(project.root), redirect_stdout(text), redirect_stderr(text):
            return Ran(execute(arguments), text.getvalue())
    finally:
        sys.path[:] = path


class Life:
    """Holds what is true of the world, from which any clone's files can be written anew."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.count = folder, random.Random(seed), 0
        self.numbers, self.name, self.prompt = list(range(12)), "sums", "Draft 0"
        self.digit, self.limit, self.every = "x", 9, 5
        self.weights = {"/v1/chat/completions": 0, "/api/chat": 0}
        self.server = Scripted(self._answer)
        self.stops = 0

    def live(self, steps):
        """Takes every kind of step once, in a seeded order, before it takes any again."""
        kinds = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("step_")]
        with self.server:
            self._publish()
            self.repo = self._written(Project.copy(self.folder / "repo"))
            self._check("the first run")
            for _ in range(0, steps, len(kinds)):
                for step in self.random.sample(kinds, len(kinds))[: steps - self.count]:
                    self.count += 1
                    step()
                    self._check(f"step {self.count}, {step.__name__}")

    def step_edit_the_prompt(self):
        self.prompt = f"Draft {self.random.randrange(4)}"
        self._written(self.repo)

    def step_edit_the_samples(self):
        self.numbers = sorted(self.random.sample(range(16), self.random.randint(8, 14)))
        self._written(self.repo)

    def step_edit_the_judge(self):
        self.digit = str(self.random.randrange(10)) + "0" * (len(self.digit) == 1)
        self._written(self.repo)

    def step_edit_the_applications_code(self):
        self.limit = self.random.choice([one for one in (4, 11, 100) if one != self.limit])
        self._written(self.repo)

    def step_edit_the_applications_file(self):
        self.every = self.random.randint(2, 7)
        self._written(self.repo)

    def step_pull_other_weights(self):
        self.weights["/api/chat"] += 1
        self._publish()

    def step_move_the_alias(self):
        """Nothing shows this, so it must be found by the next run that has anything to add."""
        self.weights["/v1/chat/completions"] += 1
        self.random.choice([self.step_rename_the_study, self._write_a_new_prompt])()

    def step_rename_the_study(self):
        self.name = f"sums-{self.count}"
        self._written(self.repo)

    def step_kill_a_run(self):
        self._write_a_new_prompt()
        self.server.calls, enough = [], self.random.randint(1, 25)
        with self.repo.start("evenhand", *RUN) as process:
            while process.poll() is None and len(self.server.calls) < enough:
                time.sleep(0.002)
            process.kill()

    def step_pull_a_colleagues_commit(self):
        repo = self.repo
        repo.call("dvc", "remote", "add", "-f", "-d", "shared", self.folder / "remote").exits(0)
        repo.call("git", "add", "-A").exits(0)
        repo.call("git", "commit", "-q", "--allow-empty", "-m", "Mine").exits(0)
        repo.call("dvc", "push").exits(0)
        colleague = repo.clone(self.folder / f"colleague-{self.count}")
        colleague.call("dvc", "pull").exits(0)
        self.numbers = sorted({*self.numbers[1:], 16 + self.count % 4})
        command(self._written(colleague), *RUN).exits(0, 1)
        colleague.commit()
        colleague.call("dvc", "push").exits(0)
        repo.call("git", "pull", "-q", "--ff-only", colleague.root).exits(0)

    def _check(self, where):
        ran = command(self.repo, *RUN)
        if ran.code == 3 and (remedy := re.search(r"`(dvc (?:pull|checkout)[^`]*)`", ran.text)):
            self.stops += 1
            self.repo.call("dvc", "fetch").exits(0)
            self.repo.call(*remedy[1].split()).exits(0)
            ran = command(self.repo, *RUN)
        assert ran.code in (0, 1), f"After {where}: {ran.text}"
        first = self._written(Project.copy(self.folder / f"first-{self.count}"))
        command(first, *RUN).exits(0, 1)
        assert _scores(self.repo) == _scores(first), f"After {where}: {ran.text}"
        self.repo.call("git", "add", "-A").exits(0)
        staged = self.repo.call("git", "grep", "--cached", "-l", PRIVATE)
        assert staged.code == 1, f"After {where}, private text is staged in: {staged.text}"

    def _write_a_new_prompt(self):
        self.prompt = f"Draft {100 + self.count}"
        self._written(self.repo)

    def _written(self, project):
        ollama = {"provider": "ollama", "id": "m", "base_url": self.server.url}
        app = {"provider": "python", "id": "app", "_target_": "life_app.answer"}
        sums_study(
            project,
            on(self.server),
            name=self.name,
            varies=["model", "prompt"],
            samples={"path": "data/private.jsonl"},
            arms={"plain": {}, "draft": {"prompt": "draft"}, "local": {"model": ollama}}
            | {"app": {"model": app}},
        )
        project.edit("conf/study/sums.yaml", '"exact"', '"mine"')
        rows = (
            {"sample_id": f"q{n}", "prompt": f"{PRIVATE}: {n} + 100?", "reference": n + 100}
            for n in self.numbers
        )
        project.write_rows("data/private.jsonl", rows)
        project.write("conf/prompts/draft.j2", f"{self.prompt}: {{{{ prompt }}}}")
        project.write("conf/judge/mine.yaml", "_target_: study.mine.mine\n")
        project.write("src/study/mine.py", JUDGE.format(self.digit))
        project.write("life_app.py", APP)
        project.write("life_limits.py", f"LIMIT = {self.limit}\n")
        project.write("every.txt", str(self.every))
        return project

    def _publish(self):
        digest = f"{self.weights['/api/chat']:064}"
        self.server.pages["/api/tags"] = {"models": [{"name": "m:latest", "digest": digest}]}

    def _answer(self, call):
        """Other weights give another reply to everything, and are right on other samples."""
        if call.path not in self.weights:
            return {}
        n, weights = int(re.findall(r"(\d+) \+ 100", call.text)[-1]), self.weights[call.path]
        is_right = random.Random(json.dumps([call.text, weights])).random() < 0.6
        text = f"{n + 100 * is_right}{'.' * weights}"
        message = {"role": "assistant", "content": text}
        ollamas = {"model": "m", "message": message, "done": True, "done_reason": "stop"}
        return ollamas if call.path == "/api/chat" else text


def _scores(project):
    return {
        arm: [(row["sample_id"], row["score"]) for row in project.rows(f"out/scores/{arm}.jsonl")]
        for arm in project.report["arms"]
    } | {"report": [arm["score"] for arm in project.report["arms"].values()]}
