"""One of our judges, from how the user names it to its scores on the rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from evenhand.comparing.options import Options
from evenhand.comparing.outcomes import Entries, is_readable, result_of
from evenhand.comparing.sample_set import SampleSet
from evenhand.config.judge import Judge
from evenhand.config.targets import use_code_in
from evenhand.config.yaml import Tree, read_yaml
from evenhand.errors import InputError
from evenhand.judges import LoadedJudge, judge, load_judge
from evenhand.judges.builtin import NAMES
from evenhand.judges.controls import face_controls, trials
from evenhand.judges.hearing import Hearing, Judging
from evenhand.judges.options import bind
from evenhand.judges.panel import Rivals, secondary_scorer
from evenhand.judges.scoring import Scorer, Submission, score_all
from evenhand.providers.status import is_guessed
from evenhand.records.judging import ControlsReport, JudgeInfo
from evenhand.records.samples import Sample
from evenhand.records.store import Store
from evenhand.records.workspace import Workspace


def load(chosen: Any, given: Tree, key: str, timeout_s: float) -> LoadedJudge:
    """From a name, a dotted path, a function or a Judge. `given` are options on top of it."""
    function = chosen if callable(chosen) else None
    if function:
        tree: Tree = {"name": f"{getattr(function, '__name__', 'judge')}()"}
    elif isinstance(chosen, str):
        tree = _named(chosen, key)
    else:
        tree = chosen.model_dump(exclude_unset=True)
        tree = _named(tree["name"], key) if tree.keys() == {"name"} else tree
    tree = tree | given | {name: tree[name] for name in ("name", "_target_") if name in tree}
    if tree.get("name") == "llm":
        tree["model"] = _model(tree.get("model"), key)
    try:
        config = Judge.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--judge-option " if key == "judge" else f"{key}."
        raise InputError(f"{flag}{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    if function is None:
        return load_judge(config, key, timeout_s)
    declared = getattr(function, "declared", None) or judge()
    options = bind(function, config.options, key)
    return LoadedJudge(config, key, function, declared, options, timeout_s)


def reads_extras(loaded: LoadedJudge) -> bool:
    return loaded.asks_model or bool(loaded.config.targets) or loaded.name not in NAMES


def _named(name: str, key: str) -> Tree:
    """A secondary judge is its file in conf/judge/, as in a study. --judge exact is built in."""
    is_built_in = key == "judge" and name in NAMES
    if not is_built_in and (Workspace().conf / "judge" / f"{name}.yaml").is_file():
        use_code_in(Workspace().code)
        return _group_file("judge", name)
    return {"_target_" if "." in name else "name": name}


def _model(given: object, key: str) -> object:
    is_name = isinstance(given, str) and Path(given).suffix not in (".yaml", ".yml", ".json")
    if is_name and Workspace().conf.is_dir():
        return _group_file("model", str(given))
    if given is None or is_name:
        where = "--judge-option model=" if key == "judge" else f"{key}.model: "
        raise InputError(
            f"The llm judge needs a model. Give {where}NAME of a file in this folder's "
            "conf/model/, the path of such a file, or its keys as JSON: "
            '{"provider": "ollama", "id": "qwen3.5:4b"}.'
        )
    if not isinstance(given, str | Path):
        return given
    if not (path := Path(given).expanduser()).is_file():
        raise InputError(f"{key}.model: {path} does not exist. Check the path.")
    return read_yaml(path)


def _group_file(group: str, name: str) -> Tree:
    from evenhand.config.compose import group_file

    return group_file(Workspace().conf, group, name)


class Seat:
    """One judge. `secondary` names its measure, and is None for the judge that decides."""

    def __init__(
        self,
        loaded: LoadedJudge,
        secondary: str | None,
        stores: Mapping[str, Store],
        known: SampleSet,
        options: Options,
    ) -> None:
        """`stores` has each arm's files, the baseline's first."""
        self.loaded, self.secondary, self._options = loaded, secondary, options
        # What a judge learns from the samples, such as a set of labels, differs from task to task.
        self._tasks = known.suite.tasks if loaded.declared.learn and not secondary else {}
        self._samples: dict[str | None, list[Sample]] = {}
        for name, sample in known.samples.items():
            self._samples.setdefault(self._tasks.get(name), []).append(sample)
        self._judges = {task: loaded.for_samples(own) for task, own in self._samples.items()}
        self._baseline = next(iter(stores))
        self._scorers = {
            arm: {task: self._scorer(own, arm, store) for task, own in self._judges.items()}
            for arm, store in stores.items()
        }

    def info(self, task: str | None = None) -> JudgeInfo:
        return (self._judges.get(task) or next(iter(self._judges.values()))).info

    def face_controls(self, store: Store, judging: Judging) -> Iterator[ControlsReport]:
        options, name = self._options, self.secondary
        waive = options.waive | (options.secondary[name].waive if name else {})
        for task, own in self._judges.items():
            try:
                samples, unparsable = self._samples[task], options.unparsable
                report = face_controls(own, samples, store, judging, waive, unparsable, name)
            except InputError as error:
                key, flags = "samples.columns: {reference: NAME}", "--columns reference=NAME"
                raise InputError(str(error).replace(key, f"--samples FILE {flags}")) from None
            yield replace(report, task=task)

    def hearings(self, entries: Entries, store: Store) -> Iterator[Hearing]:
        """All that the controls and `score` would put before the judge."""
        for task, own in self._judges.items():
            for sample in self._samples[task]:
                own.check_sample(sample)
            yield from (trial.hearing for trial in trials(own, self._samples[task], store))
        yield from (one.hearing for one in self._submissions(self._readable(entries)))

    def score(self, entries: Entries, judging: Judging) -> None:
        """Score the rows that this judge rules on.

        A pairwise judge needs a sample's rows together, the baseline's first.
        """
        entries = self._readable(entries)
        scores = score_all(self._submissions(entries), judging)
        for score, (_, row, _) in zip(scores, entries, strict=True):
            if self.secondary is None:
                row.take(score)
            else:
                row.secondary = {**(row.secondary or {}), self.secondary: score.score}
                row.judged_by = "; ".join(filter(None, (row.judged_by, score.judged_by))) or None
                row.unsteady |= score.unsteady

    def _scorer(self, judge: LoadedJudge, arm: str, store: Store) -> Scorer:
        options, name = self._options, self.secondary
        flag = "--arm-extract" if arm in options.arm_extract else "--extract"
        extract = options.extract_of(arm)
        if name:
            return secondary_scorer(judge, name, options.secondary[name], extract, store, flag)
        return Scorer(judge, extract, options.failures, store, flag)

    def _readable(self, entries: Entries) -> Entries:
        if self.secondary is None:
            return [each for each in entries if each[1].status == "ok" or is_guessed(each[1])]
        return [each for each in entries if is_readable(each[1])]

    def _submissions(self, entries: Entries) -> Iterator[Submission]:
        scorers, tasks, pairwise = self._scorers, self._tasks, self.loaded.pairwise
        rivals = Rivals()
        for arm, row, sample in entries:
            scorer = scorers[arm][tasks.get(row.sample_id)]
            if pairwise:
                yield rivals.submit(scorer, sample, result_of(row), arm == self._baseline)
            else:
                yield scorer.submit(sample, result_of(row))
