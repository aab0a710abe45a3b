"""Says where a study's files are. A study repo and a claim's folder have the same shape."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evenhand.core.store import Store

JudgeStage = Literal["controls", "score"]
JUDGE_STAGES: tuple[JudgeStage, ...] = ("controls", "score")


@dataclass(frozen=True)
class Workspace:
    root: Path = Path()
    scratch: Path | None = None
    """Takes all outputs, for a run that must leave the study's own out/ and ledger/ alone."""

    standalone: Path | None = None
    """For a study that is run from Python: takes all that it writes, and leaves `root` alone."""

    home: Path | None = None
    """From `root`, the folder of its pipeline, params and outputs. All else is the repo's."""

    @property
    def own(self) -> Path:
        """The folder that holds the study's params and outputs."""
        return self.standalone or self.root / (self.home or "")

    @property
    def pipeline(self) -> Path:
        return self.own / "dvc.yaml"

    @property
    def params(self) -> Path:
        return self.own / "params.yaml"

    @property
    def conf(self) -> Path:
        return self.root / "conf"

    @property
    def templates(self) -> Path:
        return (self.standalone or self.conf) / "prompts"

    @property
    def code(self) -> Path:
        """Where a `_target_` is looked for first."""
        return self.root / "src"

    @property
    def ledger(self) -> Path:
        """Earlier protocols and reviews. They are git files, since DVC deletes outputs."""
        return (self.scratch or self.standalone or self.root) / "ledger"

    def labels(self, study: str) -> Path:
        """Return the file of the labels and votes that were given under no rater's name.

        It is never in the scratch folder: a claim's re-run reads the labels that the claim keeps.
        """
        return self.root / "ledger" / f"{study}.labels.jsonl"

    def raters(self, study: str) -> Path:
        """Return the folder that has a file of labels and votes for each named rater."""
        return self.labels(study).with_name(f"{study}.raters")

    def reviews(self, study: str) -> Path:
        """Return the file of a study's reviews."""
        return self.ledger / f"{study}.reviews.jsonl"

    @property
    def state(self) -> Path:
        """This machine's own files, which neither git nor DVC keeps."""
        return self.standalone / "state" if self.standalone else self.root / ".evenhand"

    @property
    def journal(self) -> Path:
        """A folder. It holds the finished calls, and under `files` the images that came back."""
        if chosen := os.environ.get("EVENHAND_JOURNAL"):
            return Path(chosen)
        own = Workspace(self.root).state / "journal"
        return own if own.is_dir() else Workspace(original_of(self.root)).state / "journal"

    @property
    def top(self) -> Path:
        """The folder of the git repository that holds the study."""
        folder = self.root.resolve()
        return next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)

    @property
    def checkouts(self) -> Path:
        """Holds a checkout of the whole repository for each commit that an arm names."""
        return self.state / "checkouts"

    def root_in(self, commit: str | None) -> Path:
        """Return the study's folder as it is in a commit. With none, or `.`, it is this one."""
        if commit in (None, "."):
            return self.root
        return self.checkouts / str(commit) / self.root.resolve().relative_to(self.top)

    @property
    def out(self) -> Path:
        return self.scratch or self.own / "out"

    @property
    def protocol(self) -> Path:
        return self.out / "protocol.json"

    @property
    def frozen(self) -> Path:
        return self.out / "frozen"

    @property
    def manifest(self) -> Path:
        return self.frozen / "manifest.jsonl"

    @property
    def samples(self) -> Path:
        """Sample records, in manifest order."""
        return self.frozen / "samples.jsonl"

    @property
    def frozen_findings(self) -> Path:
        """A list of the Finding records that were known before any call."""
        return self.frozen / "findings.json"

    @property
    def order(self) -> Path:
        """Under stop_early: a list of the samples' ids, in the order in which they are called."""
        return self.frozen / "order.json"

    def frozen_arm(self, arm: str) -> Path:
        """Return the folder with all that decides an arm's calls."""
        return self.frozen / "arms" / arm

    def job(self, arm: str) -> Path:
        """Return the path of an arm's frozen Job."""
        return self.frozen_arm(arm) / "job.json"

    def prompts(self, arm: str) -> Path:
        """Return the path of an arm's Prompt records, which are in manifest order."""
        return self.frozen_arm(arm) / "prompts.jsonl"

    @property
    def controls(self) -> Path:
        """A ControlsReport."""
        return self.out / "controls" / "controls.json"

    @property
    def other_controls(self) -> Path:
        """A list, for the later tasks' judges and the secondary ones, where there are any."""
        return self.out / "controls" / "others.json"

    @property
    def probe(self) -> Path:
        """Says when results were last found to be outdated. Every arm's stage depends on that."""
        return self.out / "probe"

    @property
    def smoke(self) -> Path:
        return self.out / "smoke"

    def arm(self, arm: str) -> Path:
        """Return the folder of an arm's outputs."""
        return self.out / "arms" / arm

    def results(self, arm: str) -> Path:
        """Return the path of an arm's Result records, by manifest order and then repeat."""
        return self.arm(arm) / "results.jsonl"

    def calls(self, arm: str) -> Path:
        """Return the path of an arm's Completion records, from which a clone fills its journal."""
        return self.arm(arm) / "calls.jsonl"

    def user_calls(self, arm: str) -> Path:
        """Return the path of the Completion records of an arm's simulated user."""
        return self.arm(arm) / "user.calls.jsonl"

    def origin(self, arm: str) -> Path:
        """Return the path of the Origin that says what gave the arm's answers."""
        return self.arm(arm) / "origin.json"

    def judge_calls(self, stage: JudgeStage) -> Path:
        """Return the path of a model judge's Completion records in one stage."""
        return self._judged(stage) / "judge.calls.jsonl"

    def judge_files(self, stage: JudgeStage) -> Path:
        """Return the path of the JudgeFiles record, for a judge of the user's own."""
        return self._judged(stage) / "judge.json"

    def _judged(self, stage: JudgeStage) -> Path:
        return self.out / ("scores" if stage == "score" else stage)

    def scores(self, arm: str) -> Path:
        """Score records, in the order of the results."""
        return self.out / "scores" / f"{arm}.jsonl"

    @property
    def report(self) -> Path:
        return self.out / "report"

    def make_state(self) -> None:
        """Make the folder .evenhand, which ignores itself, since it may be in anyone's repo."""
        if not (folder := self.root / ".evenhand").exists():
            folder.mkdir()
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")

    def frozen_store(self) -> Store:
        """Return the store of the samples' files."""
        return Store(self.frozen / "files")

    def call_store(self) -> Store:
        """Return the store for making calls: new files go beside the journal, and frozen ones are
        read.
        """
        return Store(self.journal / "files", self.frozen / "files")

    def arm_store(self, arm: str) -> Store:
        """Return the store of an arm's returned files, which also reads the frozen ones."""
        return Store(self.arm(arm) / "files", self.frozen / "files")


def original_of(root: Path) -> Path:
    """Return the study's own folder, where `root` is a DVC experiment's copy of it or a git
    worktree.

    All share its journal and its .env, so that no copy pays again or has a budget of its own.
    """
    folder = root.resolve()
    if not (folder / ".dvc").is_dir():
        return root
    for above in folder.parents:
        if above.parts[-3:] == (".dvc", "tmp", "exps"):
            return original_of(above.parents[2])
    top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)
    if not (top / ".git").is_file():
        return root
    own_git = top / (top / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
    if not (own_git / "commondir").is_file():  # a submodule
        return root
    common = (own_git / (own_git / "commondir").read_text(encoding="utf-8").strip()).resolve()
    return (common.parent if common.name == ".git" else common) / folder.relative_to(top)
