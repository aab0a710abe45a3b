"""The commands `compare` and `intersect`, which audit results that were made elsewhere."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evenhand.cli.terminal import Terminal, say
from evenhand.core.context import using
from evenhand.core.errors import InputError

if TYPE_CHECKING:
    from evenhand.engine.result import Compared

Texts = list[str] | None

_SCORES, _MODEL, _ANALYSIS, _FILES = "Scores", "A model as judge", "Analysis", "Reading tables"


def _option(metavar: str | None, panel: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Arms = Annotated[
    list[str],
    _option("NAME=FILE", None, "An arm's results. Give it for each arm, the baseline first."),
]
OutDir = Annotated[Path, _option("DIR", None, "Where the report goes.")]
Varies = Annotated[
    Texts,
    _option("KEY", _ANALYSIS, "What the arms may differ in beside the model: prompt, top_p, ..."),
]


def compare(
    arm: Arms,
    out_dir: OutDir,
    samples: Annotated[
        Path | None, _option("FILE", None, "The samples, unless the results carry them.")
    ] = None,
    manifest: Annotated[
        Path | None, _option("FILE", None, "The frozen ids and input hashes to check against.")
    ] = None,
    question: Annotated[str | None, _option("TEXT", None, "The report's question.")] = None,
    judge: Annotated[
        str | None,
        _option("NAME", _SCORES, "Judge the outputs: exact, number, llm, ... or your dotted.path."),
    ] = None,
    judge_option: Annotated[
        Texts, _option("KEY=VALUE", _SCORES, "An option of the judge, as JSON or as text.")
    ] = None,
    task_judge: Annotated[
        Texts,
        _option("TASK=JUDGE", _SCORES, "One task's own judge: a name, or '{name: ..., KEY: ...}'."),
    ] = None,
    judge_timeout: Annotated[
        float | None, _option("SECONDS", _SCORES, "How long the judge may take over one reply.")
    ] = None,
    waive: Annotated[
        Texts, _option("KIND=REASON", _SCORES, "A kind of control that the judge need not pass.")
    ] = None,
    extract: Annotated[
        str | None, _option("REGEX", _SCORES, "The answer is the first group of the last match.")
    ] = None,
    extract_match: Annotated[
        Literal["first", "last"],
        _option(None, _SCORES, "Which match counts: the first is for a model that writes on."),
    ] = "last",
    arm_extract: Annotated[
        Texts, _option("NAME=REGEX", _SCORES, "One arm's own --extract.")
    ] = None,
    reference_extract: Annotated[
        str | None, _option("REGEX", _SCORES, "Takes each reference out of a longer text.")
    ] = None,
    last_turn: Annotated[
        Literal["reference"] | None,
        _option(
            None, _SCORES, "The last assistant turn of each sample's messages is its reference."
        ),
    ] = None,
    score: Annotated[
        str | None, _option("NAME", _SCORES, "The column, scorer or metric with the scores.")
    ] = None,
    score_range: Annotated[
        tuple[float, float] | None,
        _option("LOW HIGH", _SCORES, "The range of the given scores.", "--range"),
    ] = None,
    better: Annotated[
        Literal["higher", "lower"] | None, _option(None, _SCORES, "Which given scores are better.")
    ] = None,
    unparsable: Annotated[
        Literal["invalid_output", "wrong"],
        _option(None, _SCORES, "Whether an output with no answer fails or is wrong."),
    ] = "invalid_output",
    truncated: Annotated[
        Literal["invalid_output", "score"],
        _option(None, _SCORES, "Whether an output that hit the token limit fails or is scored."),
    ] = "invalid_output",
    thinking_only: Annotated[
        Literal["invalid_output", "score"],
        _option(None, _SCORES, "Whether thinking with no answer fails or is scored."),
    ] = "invalid_output",
    refusals: Annotated[
        str, _option("CHECK", _SCORES, "What finds refusals: builtin, none or your dotted.path.")
    ] = "builtin",
    secondary: Annotated[
        Texts,
        _option(
            "NAME={...}",
            _SCORES,
            "Another measure, from a judge, a measure or a score column. With a margin or "
            "max_ratio it is a guardrail: 'slow={measure: latency, max_ratio: 1.2}'.",
        ),
    ] = None,
    yes: Annotated[
        bool, _option(None, _MODEL, "Pay for a model judge without being asked.", "--yes", "-y")
    ] = False,
    budget_usd: Annotated[
        float | None,
        _option("DOLLARS", _MODEL, "The most that all runs of this comparison may pay."),
    ] = None,
    fresh: Annotated[
        bool, _option(None, _MODEL, "Ask again what the journal holds already.", "--fresh")
    ] = False,
    concurrency: Annotated[
        int | None, _option("N", _MODEL, "A model judge's calls at once, in place of 8.")
    ] = None,
    varies: Varies = None,
    repeat_of: Annotated[
        Texts, _option("NAME=OTHER", _ANALYSIS, "An arm that runs another again, to show noise.")
    ] = None,
    require: Annotated[
        Literal["better", "not-worse"] | None,
        _option(None, _ANALYSIS, "A gate: exit 0 only if every arm is shown to be this, else 2."),
    ] = None,
    margin: Annotated[
        float | None, _option("NUMBER", _ANALYSIS, "The largest difference that does not matter.")
    ] = None,
    aggregate: Annotated[
        Literal["mean", "median", "win_rate", "pass_at_k", "pass_all_k", "bleu", "chrf", "macro_f1"]
        | None,
        _option(None, _ANALYSIS, "How scores are summed up, in place of their mean."),
    ] = None,
    k: Annotated[
        int | None, _option("N", _ANALYSIS, "The k of pass_at_k and pass_all_k.", "--k")
    ] = None,
    tasks: Annotated[
        str | None,
        _option("COLUMN", _ANALYSIS, "Each sample's task. Every task then weighs the same."),
    ] = None,
    labels: Annotated[
        Path | None,
        _option(
            "FILE",
            _ANALYSIS,
            "People's scores or votes: sample_id, arm, and score or vote, with rater and repeat if "
            "need be. You vouch that the samples were drawn at random.",
        ),
    ] = None,
    looks: Annotated[
        str | None,
        _option(
            "N,N,...",
            _ANALYSIS,
            "For results that could stop early: after how many samples each planned look came.",
        ),
    ] = None,
    tries: Annotated[
        int | None,
        _option(
            "N",
            _ANALYSIS,
            "How many comparisons you have made against this baseline on these samples, with "
            "this one's. The verdict allows for them.",
        ),
    ] = None,
    replicates: Annotated[
        str | None,
        _option("COLUMN", _ANALYSIS, "Each arm's own replicates, such as its training seeds."),
    ] = None,
    shared_replicates: Annotated[
        str | None,
        _option("COLUMN", _ANALYSIS, "Replicates that every arm has, such as wordings."),
    ] = None,
    length_counts: Annotated[
        bool,
        _option(
            None,
            _ANALYSIS,
            "Let a pairwise judge's win stand even if it comes from the replies' lengths.",
            "--length-counts",
        ),
    ] = False,
    cluster: Annotated[
        str | None, _option("COLUMN", _ANALYSIS, "Groups of samples that are not independent.")
    ] = None,
    breakdown: Annotated[
        Texts, _option("COLUMN", _ANALYSIS, "Also give the scores for each value of a column.")
    ] = None,
    columns: Annotated[
        Texts,
        _option(
            "OURS=THEIRS",
            _FILES,
            "A column's name or dotted path, as output=reply.text. Here and in the next four, "
            "start with samples:, results:, labels: or an arm's name and a colon to mean only "
            "those files.",
        ),
    ] = None,
    where: Annotated[
        Texts,
        _option("COLUMN=VALUE", _FILES, "Only the results with this value, as old:model=gpt4."),
    ] = None,
    encoding: Annotated[
        Texts, _option("NAME", _FILES, "The encoding of files that are not UTF-8.")
    ] = None,
    sheet: Annotated[Texts, _option("NAME", _FILES, "The sheet of a workbook.")] = None,
    rows: Annotated[Texts, _option("PATH", _FILES, "Where a JSON file lists its rows.")] = None,
    base_dir: Annotated[
        str | None, _option("DIR", _FILES, "What the samples' files are relative to.")
    ] = None,
) -> int:
    """Say which arm is better in results made elsewhere, and whether the comparison was fair."""
    from evenhand.engine.compare import inputs

    judge_options = {
        key: _value(key, text) for key, text in _pairs(judge_option, "--judge-option").items()
    }
    measures = {
        name: _yaml(text, f"--secondary {name}")
        for name, text in _pairs(secondary, "--secondary").items()
    }
    task_judges = {
        task: _yaml(text, f"--task-judge {task}") if text.startswith("{") else text
        for task, text in _pairs(task_judge, "--task-judge").items()
    }
    _find_code(judge, judge_options, task_judges, refusals, measures)
    options: dict[str, Any] = {
        "manifest": manifest,
        "out_dir": out_dir,
        "question": question,
        "judge": judge,
        "judge_options": judge_options,
        "task_judges": task_judges,
        "judge_timeout": judge_timeout,
        "waive": _pairs(waive, "--waive"),
        "extract": extract,
        "extract_match": extract_match,
        "arm_extract": _pairs(arm_extract, "--arm-extract"),
        "reference_extract": reference_extract,
        "last_turn": last_turn,
        "score": score,
        "range": score_range,
        "better": better,
        "unparsable": unparsable,
        "truncated": truncated,
        "thinking_only": thinking_only,
        "refusals": refusals,
        "secondary": measures,
        "budget_usd": budget_usd,
        "fresh": fresh,
        "concurrency": concurrency,
        "require": require,
        "varies": _keys(varies),
        "repeat_of": _pairs(repeat_of, "--repeat-of"),
        "margin": margin,
        "aggregate": aggregate,
        "k": k,
        "tasks": tasks,
        "labels": labels,
        "looks": _keys([looks] if looks else None),
        "tries": tries,
        "replicates": replicates,
        "shared_replicates": shared_replicates,
        "length_counts": length_counts,
        "cluster": cluster,
        "breakdown": breakdown,
        "columns": _pairs(columns, "--columns"),
        "where": _pairs(where, "--where"),
        "encoding": encoding,
        "sheet": sheet,
        "rows": rows,
        "base_dir": base_dir,
    }
    with using(Terminal(yes)):
        return _show(inputs.compare(samples, _arms(arm), **options), out_dir)


def intersect(
    manifest: Annotated[Path, _option("FILE", None, "The manifest that `freeze` wrote.")],
    arm: Arms,
    out_dir: OutDir,
    varies: Varies = None,
) -> int:
    """Find the samples that are ok in every arm, and audit the results without scoring them."""
    from evenhand.engine.compare.options import Options
    from evenhand.engine.compare.pipeline import intersect_files
    from evenhand.report.folder import withdraw_report

    arms = _arms(arm)
    withdraw_report(out_dir)
    compared = intersect_files(manifest, arms, Options(varies=_keys(varies)))
    compared.write(out_dir)
    return _show(compared, out_dir)


def _show(compared: "Compared", out_dir: Path) -> int:
    from evenhand.report.formats.summary import exit_code

    say(f"{compared!r}\nReport: {out_dir / 'report.html'}")
    if compared.passed is None:
        return exit_code(compared.report.level)
    return 0 if compared.passed else 2


def _arms(given: list[str]) -> dict[str, Path]:
    paths = _pairs(given, "--arm")
    for name, path in paths.items():
        if not path:
            raise InputError(f"--arm {name}= names no file. Write it like --arm old=old.jsonl.")
    return {name: Path(path).expanduser() for name, path in paths.items()}


def _pairs(given: Texts, flag: str) -> dict[str, str]:
    pairs = {}
    for text in given or ():
        name, sign, value = text.partition("=")
        if not (name and sign):
            raise InputError(f"{flag} {text}: write it as NAME=VALUE.")
        if name in pairs:
            raise InputError(f'{flag}: "{name}" is given twice. Give each name once.')
        pairs[name] = value
    return pairs


def _keys(given: Texts) -> tuple[str, ...]:
    return tuple(key.strip() for text in given or () for key in text.split(","))


def _value(key: str, text: str) -> Any:
    """Any other option may be a pattern, whose brackets are text."""
    try:
        return json.loads(text)
    except ValueError:
        is_yaml = key in ("model", "shows") and text.startswith(("{", "["))
        return _yaml(text, f"--judge-option {key}") if is_yaml else text


def _yaml(text: str, flag: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    from evenhand.config.yaml import describe_yaml_error

    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(
            f"{flag} is not valid YAML: {describe_yaml_error(error)}. Write it like "
            "{key: value, key: value}, with a pattern in quotes."
        ) from None


def _find_code(*targets: object) -> None:
    """A dotted path may start in the current folder, or in its src/."""
    from evenhand.config.targets import use_code_in

    for target in targets:
        if isinstance(target, dict):
            _find_code(*target.values())
            continue
        package, dot, _ = str(target).partition(".")
        for folder in (Path(), Path("src")) if dot and package.isidentifier() else ():
            if (folder / package).is_dir() or (folder / f"{package}.py").is_file():
                use_code_in(folder)
