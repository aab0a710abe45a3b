"""Writes reference.md from the help texts, the schemas' docstrings and conf/judge/."""

import ast
import inspect
import json
import re
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer

from evenhand.analysis.findings import LEVELS
from evenhand.cli.app import app
from evenhand.config import calls, judge, model, samples, secondary, shots, strategy, study, tasks
from evenhand.config.validation import ITEMS
from evenhand.config.yaml import read_yaml
from evenhand.core.records.calls import STATUSES
from evenhand.judges.builtin import NAMES, VERSIONS
from evenhand.judges.controls.checking import KINDS, PER_KIND, PER_KIND_FOR_MODEL

DOCS = Path(__file__).resolve().parent
NOTES = read_yaml(DOCS / "reference.yaml")
SECTIONS = {
    "samples": samples.Samples,
    "samples.preprocess": samples.Preprocess,
    "model": model.Model,
    "model.price": model.Price,
    "decoding": model.Decoding,
    "strategy": strategy.StrategyConfig,
    "strategy.user": strategy.SimulatedUser,
    "shots": shots.Shots,
    "judge": judge.Judge,
    "controls": judge.Controls,
    "secondary": secondary.Secondary,
    "metric": study.Metric,
    "failures": study.Failures,
    "calls": calls.Calls,
    "executor": calls.Executor,
    "unaligned": study.Unaligned,
}
HEADINGS = {"controls": "The key `controls`"}
OPENINGS = {
    "model.price": "In US dollars.",
    "decoding": "A key that is null is not sent.",
    "secondary": "Each `secondary.NAME` is one measure.",
    "calls": "Changing these runs nothing again.",
}


def entry(name, text, default=None, annotation=None):
    """One line of a list, with the values that it can take and the default in bold."""
    values = choices(annotation)
    if default is not None and default is not False and default not in ("", (), {}):
        shown = default if isinstance(default, str) else json.dumps(default)
        values = [f"**{shown}**", *(value for value in values if value != shown)]
    if not text:
        raise ValueError(f"{name} has no help text, docstring or comment. Give it one line.")
    takes = f" ({', '.join(values)})" if values else ""
    return f"- `{name}`{takes}: {' '.join(text.split())}"


def choices(annotation):
    if get_origin(annotation) is Literal:
        return [str(value) for value in get_args(annotation)]
    found = [value for inner in get_args(annotation) for value in choices(inner)]
    return ["false", "true", *found] if found and bool in get_args(annotation) else found


def noted(part, names):
    """The notes on `names`, of which several may share one."""
    notes = {str(key): text for key, text in NOTES[part].items()}
    if odd := {name for key in notes for name in key.split(", ")} ^ set(map(str, names)):
        raise ValueError(f"{part}: reference.yaml and the code differ in {sorted(odd)}.")
    return notes


def listed(part, names):
    return [entry(key.replace(", ", "`, `"), text) for key, text in noted(part, names).items()]


def commands(group, prefix="evenhand"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        elif not command.hidden:
            yield f"{prefix} {name}", command


def command_lines():
    told = {}
    for name, command in commands(typer.main.get_command(app)):
        hints = get_type_hints(command.callback)
        usage, lines, same = [name], [], {}
        for one in (one for one in command.params if not one.hidden):
            label = " ".join(filter(None, [", ".join(one.opts), one.metavar]))
            if not label.startswith("-"):
                label = one.metavar or one.name.upper()
                usage.append(label if one.required else f"[{label}]")
            line = entry(label, one.help, one.default, hints.get(one.name))
            if (first := told.setdefault(line, name)) == name:
                lines.append(line)
            elif label.startswith("-"):
                same.setdefault(first, []).append(f"`{one.opts[0]}`")
        for first, flags in same.items():
            lines.append(f"- {', '.join(flags)}: As in `{first.partition(' ')[2]}`.")
        yield from (f"**`{' '.join(usage)}`** {' '.join(command.help.split())}", lines)


def docstrings(schema):
    """Python keeps no attribute's docstring, so they are read from the source."""
    found = {}
    for kind in reversed(schema.__mro__[: schema.__mro__.index(study.ConfigSection)]):
        for field, after in pairwise(ast.parse(inspect.getsource(kind)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[field.target.id] = after.value.value
    return found


def keys(schema, prefix="", without=()):
    texts = docstrings(schema)
    # An application's keys are inherited, and so would stand before a model's own.
    late = model.Application.model_fields if schema is model.Model else ()
    fields = sorted(schema.model_fields.items(), key=lambda pair: pair[0] in late)
    return [
        entry(
            field.alias or name,
            texts.get(name),
            None if field.is_required() else field.get_default(call_default_factory=True),
            field.annotation,
        )
        for name, field in fields
        if name not in without and f"{prefix}{name}" not in SECTIONS
    ]


def key_lines():
    yield keys(study.Study, without=("arms", "tasks", "levels")) + listed("keys", NOTES["keys"])
    yield (
        "An arm may set its own `model`, `decoding`, `strategy`, `extract_match`, and these. "
        "All but the last two can be set for the whole study."
    )
    yield keys(study.Arm, without=("name", "replicate"))
    for name, schema in SECTIONS.items():
        yield f"### {HEADINGS.get(name, f'`{name}`')}"
        yield OPENINGS.get(name)
        yield keys(schema, f"{name}.")
    yield "### `tasks`"
    own = ", ".join(f"`{key}`" for key in tasks.KEYS)
    yield f"Each `tasks.NAME` of a suite may set {own}. Of `decoding`, only `max_tokens`."


def judge_lines():
    told = set()
    for name in NAMES:
        function = getattr(import_module(f"evenhand.judges.builtin.{name}"), name)
        config = (DOCS.parent / f"conf/judge/{name}.yaml").read_text(encoding="utf-8")
        comments = {key: text for text, key in re.findall(r"(?m)^# (.*)\n(\w+):", config)}
        comments |= dict(re.findall(r"(?m)^(\w+):.*? # (.*)", config))
        version = f" (version {VERSIONS[name]})" if name in VERSIONS else ""
        yield f"- **`{name}`**{version}: {config.splitlines()[0].removeprefix('# ')}"
        for option in inspect.signature(function).parameters.values():
            if option.kind is option.KEYWORD_ONLY:
                text = re.sub(r"^(true|false):", r"if \1,", comments.get(option.name, ""))
                short = option.default is not option.empty and len(str(option.default)) < 30
                default = option.default if short else None
                yield "  " + entry(option.name, "as above" if text in told else text, default)
                told.add(text)


def finding_lines():
    notes = noted("findings", LEVELS)
    effects = {
        "critical": "No winner is named, and a gate fails. Before the calls, it stops the run.",
        "warning": "Shown with the conclusion, and the exit code is 1.",
        "note": "Shown with the conclusion.",
    }
    for level, effect in effects.items():
        yield from (f"### {level.capitalize()}", effect)
        yield [entry(code, notes[code]) for code in LEVELS if LEVELS[code] == level]


def page():
    blocks = [
        "# Reference",
        "`make reference` writes this page from the code. A default is in bold. Where none is "
        "shown, it is null, false or empty.",
        "## Commands",
        *command_lines(),
        "## Exit codes",
        listed("exit codes", range(4)),
        "## Keys",
        "These are the schema's defaults, over which `conf/` is laid. An unknown key is an error.",
        *key_lines(),
        "## Declaring a difference",
        "Arms that differ in anything outside `varies` and `unaligned` stop the run before any "
        "call. In `compare` the model may always differ, and every parameter must be named.",
        listed("items", [item for item in ITEMS if "." not in item]),
        "## Judges",
        "Choose one with `judge=NAME`, and set an option with `judge.OPTION=VALUE`. "
        "[Method](method.md#judges) says how an answer is found.",
        list(judge_lines()),
        "## Controls",
        f"Before any call the judge faces up to {PER_KIND} replies of each kind, or "
        f"{PER_KIND_FOR_MODEL} if it is a model. It must reject all but the first kind.",
        listed("controls", KINDS),
        "## Statuses",
        "All but `ok` are failures. In `compare`, so is `unscored`: `ok` with no finite score.",
        listed("statuses", STATUSES),
        "## Findings",
        "A finding has a `code`, a `level`, an `arm`, up to five `sample_ids`, and a `message` "
        "with the remedy. In a suite, checks of the scores and the judge go task by task. An "
        "application is exempt from checks of what a model was sent.",
        *finding_lines(),
    ]
    texts = (block if isinstance(block, str) else "\n".join(block) for block in blocks if block)
    return "\n\n".join(texts) + "\n"


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(page(), encoding="utf-8")
