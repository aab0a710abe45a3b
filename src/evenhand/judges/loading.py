"""Loads the judge that a config names, and runs it within its time limit."""

import importlib
import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from evenhand.config.calls import JUDGE_TIMEOUT_S
from evenhand.config.code import files_used, noting_files
from evenhand.config.judge import Judge
from evenhand.config.targets import load_target, module_of, target_sha256, target_sources
from evenhand.core.deadlines import OutOfTime, within
from evenhand.core.errors import EvenhandError, InputError, suggest
from evenhand.core.hashing import LATER_OPTIONS, sha256_json
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options, Reply, Ruling, Unparsable, judge
from evenhand.judges.builtin import NAMES, VERSIONS
from evenhand.judges.options import bind
from evenhand.judges.reading.text import answers
from evenhand.judges.rulings import as_ruling


@dataclass(frozen=True)
class LoadedJudge:
    config: Judge
    key: str
    function: Callable[..., Any]
    declared: judge
    options: Options
    timeout_s: float = JUDGE_TIMEOUT_S

    @cached_property
    def name(self) -> str:
        return self.config.target or self.config.name or ""

    @cached_property
    def asks_model(self) -> bool:
        """Whether it rules by calls that are journaled and paid for."""
        return bool(self.models)

    @property
    def named(self) -> "dict[str, LoadedJudge]":
        """For `checks`: the study's own judges that its rows name."""
        return (self.options["named"] or {}) if self.config.name == "checks" else {}

    @property
    def models(self) -> "list[LoadedJudge]":
        """The model judges behind it: itself, or those that its rows name."""
        if inspect.iscoroutinefunction(self.function):
            return [self]
        return [model for one in self.named.values() for model in one.models]

    @property
    def pairwise(self) -> bool:
        """Whether it rules on a reply against the baseline's."""
        return self.declared.pairwise

    @property
    def needs_reference(self) -> bool:
        needs = self.declared.needs_reference
        return needs(self.options) if callable(needs) else needs

    @property
    def files(self) -> dict[Path, str]:
        """The user's code behind it and what that has read so far, hashed as first used."""
        used = (files_used(module_of(target)) for target in self.config.targets)
        return {path: digest for files in used for path, digest in files.items()}

    @cached_property
    def info(self) -> JudgeInfo:
        sources = [target_sha256(target, self.key) for target in self.config.targets]
        # Without the defaults, so that a key which a later release adds is no amendment.
        given = self.config.model_dump(mode="json", exclude_defaults=True)
        for option in given.keys() & LATER_OPTIONS if self.config.name in NAMES else ():
            if self.options[option] == inspect.signature(self.function).parameters[option].default:
                del given[option]
        model = next((one.options["model"] for one in self.models), None)
        criteria = _built_in("llm").criteria_text(self.options) if self.name == "llm" else None
        signature = self.options["signature"] if self.name in ("bleu", "chrf") else None
        return JudgeInfo(
            name=self.name,
            sha256=sha256_json([self.name, given, sources]),
            scale=self.declared.scale,
            operands=self.declared.operands,
            pairwise=self.pairwise,
            family=model.family if model else None,
            version=VERSIONS.get(self.config.name or "", msgspec.UNSET),
            model=model.id if model else msgspec.UNSET,
            criteria=msgspec.UNSET if criteria is None else criteria,
            signature=signature or msgspec.UNSET,
        )

    def with_options(self, options: Options) -> "LoadedJudge":
        """Return this judge with some of its options changed."""
        if not options:
            return self
        config = self.config.model_copy(update=options)
        bound = bind(self.function, config.options, self.key)
        if self.named:
            bound["named"] = self.named
        return replace(self, config=config, options=bound)

    def with_named(self, named: "Mapping[str, LoadedJudge]") -> "LoadedJudge":
        """Return `checks` with these judges among those that its rows may name."""
        every = {**named, **self.named}
        trees = {name: one.config.model_dump(exclude_unset=True) for name, one in every.items()}
        config = self.config.model_copy(update={"named": trees})
        return replace(self, config=config, options={**self.options, "named": every})

    def for_samples(self, samples: Iterable[Sample]) -> "LoadedJudge":
        """Return this judge with the defaults that come from the samples, such as its labels."""
        learn = self.declared.learn
        return self.with_options(self._noting(learn, samples, self.options)) if learn else self

    def check_sample(self, sample: Sample) -> None:
        """Stop on a sample that this judge could not score."""
        unanswerable = self.declared.takes_unanswerable and sample.reference in ([], ())
        if self.needs_reference and not unanswerable and not answers(sample.reference):
            raise InputError(
                f"Sample {excerpt(sample.sample_id)} has no reference, which the judge {self.name} "
                "needs. Fill it in, or name its column: samples.columns: {reference: NAME}."
            )
        try:
            if self.declared.check:
                self._run(self.declared.check, sample, self.options)
        except ValueError as error:
            raise InputError(
                f"Sample {excerpt(sample.sample_id)} cannot be judged by {self.name}: {error}"
            ) from None
        except EvenhandError:
            raise
        except Exception as error:
            raise self._crash(error, sample, "Correct the code or the sample.") from None

    def rule(self, sample: Sample, reply: Reply) -> Ruling:
        """Return the ruling of a judge that asks no model."""
        try:
            work = self._bound
            value = work(sample, reply) if self._is_ours else self._run(work, sample, reply)
        except Unparsable as error:
            return Ruling(None, str(error))
        except EvenhandError:
            raise
        except (Exception, SystemExit) as error:
            advice = (
                f"The reply was {excerpt(reply.text)}. Correct the code; "
                'for a reply that it cannot read, a judge returns "unparsable".'
            )
            raise self._crash(error, sample, advice) from None
        if self._is_ours and type(value) is Ruling:
            return value
        try:
            return as_ruling(value, self.declared.scale)
        except ValueError as error:
            code = getattr(inspect.unwrap(self.function), "__code__", None)
            place = _place(code.co_filename, code.co_firstlineno) if code else ""
            raise InputError(
                f"{self.key}: on sample {excerpt(sample.sample_id)}, {self.name}{place} "
                f"returned {error}."
            ) from None

    @cached_property
    def _bound(self) -> Callable[[Sample, Reply], Any]:
        # Keywords double the cost of calling a small judge, so defaults are left out.
        defaults = getattr(self.function, "__kwdefaults__", None) or {}
        given = {k: v for k, v in self.options.items() if k not in defaults or v is not defaults[k]}
        return partial(self.function, **given) if given else self.function

    @cached_property
    def _module(self) -> str | None:
        return next(map(module_of, self.config.targets), None)

    @cached_property
    def _is_ours(self) -> bool:
        """Whether it runs only built-in code, which limits its own time and so needs no clock."""
        return self.config.name in NAMES and (bool(self.named) or not self.config.targets)

    def _noting(self, work: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
        return noting_files(self._module, work, one, other) if self._module else work(one, other)

    def _run(self, work: Callable[[Sample, Any], Any], sample: Sample, given: Any) -> Any:
        if self._is_ours:
            return work(sample, given)
        try:
            return within(self.timeout_s, self._noting, work, sample, given)
        except OutOfTime:
            raise InputError(
                f"{self.key}: {self.name} took over {self.timeout_s:g} seconds on sample "
                f"{excerpt(sample.sample_id)}, which is the limit. Correct the code, or raise "
                "calls.judge_timeout_s (in `compare`, --judge-timeout)."
            ) from None

    def _crash(self, error: BaseException, sample: Sample, advice: str) -> InputError:
        # The user's own last line says more than a line deep inside json or numpy.
        own = {path for target in self.config.targets for path in target_sources(target)}
        frames = traceback.extract_tb(error.__traceback__)
        frame = ([frame for frame in frames if Path(frame.filename) in own] or frames)[-1]
        return InputError(
            f"{self.key}: {self.name} crashed on sample {excerpt(sample.sample_id)}: "
            f"{type(error).__name__}: {error}{_place(frame.filename, frame.lineno)}. {advice}"
        )


def _place(file: str, line: int | None) -> str:
    return f" ({Path(file).name}, line {line})"


def load_judge(
    config: Judge, key: str = "judge", timeout_s: float = JUDGE_TIMEOUT_S
) -> LoadedJudge:
    """Load a built-in judge or the user's function, and check its options.

    `key` is where the config names it, for errors.
    """
    if (config.name is None) == (config.target is None):
        raise InputError(
            f"{key} needs either `name` ({', '.join(NAMES)}) or `_target_`, the dotted path of "
            "your own function, and not both."
        )
    if config.target is not None:
        function = load_target(config.target, f"{key}._target_")
        check_is_plain(function, f"{key}: {config.target}")
    elif config.name in NAMES:
        function = getattr(_built_in(config.name), config.name)
    else:
        raise InputError(
            f'{key}.name: there is no judge "{config.name}". {suggest(config.name or "", NAMES)}'
        )
    declared = getattr(function, "declared", None) or judge()
    options = bind(function, config.options, key)
    if config.name == "llm":
        declared = _built_in("llm").declared_for(declared, options, key)
    if named := config.named:
        options["named"] = {
            name: load_judge(one, f"{key}.named.{name}", timeout_s) for name, one in named.items()
        }
    return LoadedJudge(config, key, function, declared, options, timeout_s)


def _built_in(name: str) -> ModuleType:
    return importlib.import_module(f"evenhand.judges.builtin.{name}")


def check_is_plain(function: Callable[..., Any], named: str) -> None:
    """Refuse a user's judge that is async or pairwise, which only `llm` can be."""
    if inspect.iscoroutinefunction(function):
        raise InputError(f"{named} is async. Make it a plain function.")
    if getattr(getattr(function, "declared", None), "pairwise", False):
        raise InputError(f"{named} is pairwise, which only the judge llm can be. Remove that.")


def load_checker(config: Judge, key: str) -> Callable[[Sample, Reply], Ruling]:
    """Load a judge as a strategy's checker, which never sees the reference.

    Whatever the judge's range, the checker scores 1 where it accepts, and else less.
    """
    loaded = load_judge(config, key)
    declared = loaded.declared
    if loaded.asks_model:
        raise InputError(f"{key}: a checker is deterministic, and llm is not. Choose another.")
    refusal = (
        f"{key}: {loaded.name} needs the reference, which a checker never sees. Use one that "
        "reads only the input and the reply, such as regex with a pattern, or derived."
    )
    if loaded.needs_reference:
        raise InputError(refusal)

    class Blind(Sample, frozen=True):
        """Comparing with None would reject every try in silence."""

        def __getattribute__(self, name: str) -> Any:
            if name == "reference":
                raise InputError(refusal)
            return super().__getattribute__(name)

    shown = Blind if config.target else Sample

    def check(sample: Sample, reply: Reply) -> Ruling:
        blind = shown(
            sample.sample_id, sample.prompt, None, sample.messages, sample.files, sample.columns
        )
        loaded.check_sample(msgspec.structs.replace(sample, reference=None))
        ruling = loaded.rule(blind, reply)
        if ruling.score is None:
            return ruling
        best, worst = declared.best, declared.worst
        if declared.accepts(ruling.score) or best is None or worst is None:
            return msgspec.structs.replace(ruling, score=float(declared.accepts(ruling.score)))
        return msgspec.structs.replace(ruling, score=abs((ruling.score - worst) / (best - worst)))

    return check
