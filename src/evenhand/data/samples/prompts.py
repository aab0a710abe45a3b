"""Loads prompt templates: Jinja files that render a sample to a list of messages."""

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evenhand.config.samples import JOIN
from evenhand.core.deadlines import OutOfTime, within
from evenhand.core.errors import InputError, suggest
from evenhand.core.hashing import sha256_json
from evenhand.core.records.messages import Message, Role
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.samples.turns import read_source, split_turns, template_path
from evenhand.data.tables.base import MAX_ROW_CHARACTERS

MOST_RENDER_S = 5.0
_SLOW = f"rendering takes over {MOST_RENDER_S:g} seconds, which is the limit. Shorten its loops."


class _Sandbox(ImmutableSandboxedEnvironment):
    """`"a" * 10**10` is refused before its memory is taken."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        for many, times in ((left, right), (right, left)):
            if isinstance(many, str | list | tuple) and isinstance(times, int):
                _check_length(len(many) * times)
        return super().call_binop(context, operator, left, right)


def _check_length(characters: int) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise ValueError(f"it makes over {MAX_ROW_CHARACTERS:,} characters, which is the limit")


@dataclass(frozen=True)
class _Turn:
    """`sources`, `literals` and `variables` take in the files that the turn includes."""

    path: Path
    role: Role
    compiled: jinja2.Template
    sources: tuple[str, ...]
    literals: tuple[str, ...]
    variables: frozenset[str]

    def render(self, sample: Sample) -> Message:
        values = {**sample.columns, "sample_id": sample.sample_id}
        if sample.prompt is not None:
            values["prompt"] = sample.prompt
        try:
            return Message(self.role, within(MOST_RENDER_S, self._text, values))
        except OutOfTime:
            raise InputError(f"{self.path}, sample {excerpt(sample.sample_id)}: {_SLOW}") from None
        except Exception as error:  # A template is code, and may fail in any way.
            fault = f"{str(error) or type(error).__name__}. Correct the template or the sample."
            if isinstance(error, jinja2.UndefinedError):
                for name in sorted(self.variables - set(values)):
                    if f"'{name}'" in str(error):
                        fault = _no_column(name, sample)
            raise InputError(f"{self.path}, sample {excerpt(sample.sample_id)}: {fault}") from None

    def _text(self, values: dict[str, Any]) -> str:
        text = io.StringIO()
        for piece in self.compiled.generate(values):
            text.write(piece)
            _check_length(text.tell())
        return text.getvalue()


@dataclass(frozen=True)
class Template:
    turns: tuple[_Turn, ...]
    """The system file's turn, if any, and then the prompt's. The last is a user turn."""
    columns: frozenset[str]
    """The sample's columns that it reads, other than `prompt` and `sample_id`."""
    fixed_text: str
    """All its literal text, examples included."""
    sha256: str
    system_sha256: str | None
    texts: dict[str, str] = field(compare=False)
    """The text of each file that it was made from, by the file's name."""

    @property
    def reads_prompt(self) -> bool:
        return any("prompt" in turn.variables for turn in self.turns)

    def render(
        self, sample: Sample, attach: bool = True, examples: Sequence[Message] = ()
    ) -> tuple[Message, ...]:
        """Render the messages for a sample, with the turns of any examples before its question."""
        opening = [turn.render(sample) for turn in self.turns[:-1]]
        # Some providers take only one system message.
        system = "\n\n".join(m.content for m in opening if m.role == "system" and m.content)
        messages = [Message("system", system)] if system else []
        messages += [message for message in opening if message.role != "system"]
        question = self.question(sample, attach)
        logged = list(takewhile(lambda message: message.role == "system", question))
        # The arm's own system message takes the place of a logged one.
        return (*(() if system else logged), *messages, *examples, *question[len(logged) :])

    def question(self, sample: Sample, attach: bool) -> tuple[Message, ...]:
        """Render the turns that ask a sample. `attach` puts its images on the last user turn."""
        messages = list(self._question(sample))
        if sample.messages:
            _check_calls_are_answered(sample)
        if attach and sample.files:
            if not (images := tuple(file for file in sample.files if file.is_image)):
                raise InputError(
                    f"sample {excerpt(sample.sample_id)}: {sample.files[0].name} is no image, so "
                    "the model would never see it. Put its text in a column, or use an agent."
                    + f" {JOIN}"
                    * sample.files[0].name.lower().endswith((".jsonl", ".csv"))
                )
            last = max((at for at, one in enumerate(messages) if one.role == "user"), default=-1)
            messages[last] = msgspec.structs.replace(messages[last], files=images)
        return tuple(messages)

    def _question(self, sample: Sample) -> tuple[Message, ...]:
        """A conversation stands in for the last turn if it asks for a reply, else precedes it."""
        last = self.turns[-1]
        where = f"{last.path}, sample {excerpt(sample.sample_id)}" if sample.messages else ""
        if sample.messages and sample.messages[-1].role in ("user", "tool"):
            if not re.fullmatch(r"\{\{-?\s*prompt\s*-?\}\}\s*", last.sources[0]):
                raise InputError(
                    f"{where}: a conversation is sent unchanged, so the template's last turn "
                    "would be lost. Make that turn {{ prompt }} alone, and move its text to a "
                    "system turn."
                )
            return sample.messages
        if sample.messages and not sample.prompt and "prompt" in last.variables:
            raise InputError(
                f"{where}: the conversation does not end on a user turn, so nothing is asked. "
                "Move its last turn to the reference, or give the next question as its prompt."
            )
        return (*sample.messages, last.render(sample))


def _check_calls_are_answered(sample: Sample) -> None:
    """A log may end at a call, as the reference. It cannot be sent so."""
    answered = {turn.answers.id for turn in sample.messages if turn.answers}
    for call in (call for turn in sample.messages for call in turn.tool_calls):
        if call.id not in answered:
            raise InputError(
                f"sample {excerpt(sample.sample_id)}: its call to {excerpt(call.name)} has no "
                "result, which no API takes. Add the result, or take the call off with "
                "samples.last_turn: reference."
            )


def load_template(folder: Path, prompt: str, *systems: str | None) -> Template:
    """Load the templates `prompt` and `systems`, which are NAME.j2 in `folder`."""
    texts: dict[str, str] = {}

    def read(name: str) -> str:
        file = template_path(folder, name).relative_to(folder).as_posix()
        return texts.setdefault(file, read_source(folder, name))

    environment = _environment(read)
    asking = list(_turns(environment, folder, prompt, "user"))
    roles = [turn.role for turn in asking]
    if roles[-1:] != ["user"] or roles != sorted(roles, key=lambda role: role != "system"):
        raise InputError(
            f"{template_path(folder, prompt)} must end on a user turn, such as {{{{ prompt }}}}, "
            "and have any system turn first. Reorder or add its turns."
        )
    framing = [
        turn
        for name in filter(None, systems)
        for turn in _turns(environment, folder, name, "system")
    ]
    if any(turn.role != "system" for turn in framing):
        raise InputError(
            f"{framing[0].path} is used as a system message, but has other turns. "
            "Move them to the prompt's file."
        )
    turns = (*framing, *asking)
    return Template(
        turns=turns,
        columns=frozenset().union(*(turn.variables for turn in turns)) - {"prompt", "sample_id"},
        fixed_text="\n".join(text for turn in turns for text in turn.literals),
        sha256=_sha256(asking),
        system_sha256=_sha256(framing) if any(systems) else None,
        texts=texts,
    )


def _sha256(turns: list[_Turn]) -> str:
    return sha256_json([(turn.role, turn.sources) for turn in turns])


def _environment(read: Callable[[str], str]) -> jinja2.Environment:
    environment = _Sandbox(
        loader=jinja2.FunctionLoader(read),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
        optimized=False,
    )
    # Jinja's own tojson escapes for HTML, and chance has no place in frozen bytes.
    environment.filters["tojson"] = _json
    del environment.filters["random"], environment.globals["lipsum"]
    return environment


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _shown(value: Any) -> Any:
    if value is None:
        raise ValueError("a value that it shows is null")
    return _json(value) if isinstance(value, list | dict) else value


def _turns(
    environment: jinja2.Environment, folder: Path, name: str, unmarked: Role
) -> Iterator[_Turn]:
    path = template_path(folder, name)
    assert environment.loader
    parts = split_turns(environment.loader.get_source(environment, name)[0], path)
    if len(parts) > 1 and parts[0][0] is None:
        raise InputError(
            f"{path}: {excerpt(parts[0][1])} stands above the first marker line, in no turn. "
            "Put --- system --- or --- user --- above it."
        )
    for role, source in parts:
        sources, literals, variables = _inspect(environment, source, path)
        if "reference" in variables:
            raise InputError(
                f"{path} reads the reference, which would show the model the answer. Remove it."
            )
        try:
            # Jinja works out whatever is constant as it compiles.
            compiled = within(MOST_RENDER_S, environment.from_string, source)
        except OutOfTime:
            raise InputError(f"{path}: {_SLOW}") from None
        yield _Turn(path, role or unmarked, compiled, tuple(sources), tuple(literals), variables)


def _inspect(
    environment: jinja2.Environment, source: str, path: Path, within: tuple[str, ...] = ()
) -> tuple[list[str], list[str], frozenset[str]]:
    """The sources, literal texts and free variables of a turn and of all that it includes."""
    try:
        tree = environment.parse(source)
        variables = frozenset(meta.find_undeclared_variables(tree))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read. Flatten it.") from None
    except jinja2.TemplateSyntaxError as error:
        line = "".join(source.split("\n")[error.lineno - 1 : error.lineno])
        raise InputError(
            f"{path}, at {excerpt(line)}: {error.message} A block must end in the turn where it "
            "starts, and literal braces go between {% raw %} and {% endraw %}."
        ) from None
    sources = [source]
    literals = [node.data for node in tree.find_all(nodes.TemplateData)]
    literals += [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
    assigned = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    for name in meta.find_referenced_templates(tree):
        if name is None or name in within:
            raise InputError(
                f"{path} includes a file in a circle or by a computed name. "
                'Write it like {% include "examples.j2" %}.'
            )
        assert environment.loader
        inner = environment.loader.get_source(environment, name)[0]
        if any(role for role, _ in split_turns(inner, path)):
            raise InputError(f"{path}: {name} has turns, so include it on a line of its own.")
        more = _inspect(environment, inner, path, (*within, name))
        sources, literals = sources + more[0], literals + more[1]
        variables |= more[2] - assigned
    return sources, literals, variables


def _no_column(name: str, sample: Sample) -> str:
    return (
        f'it has no "{name}". Correct the template, or name the column that holds it with '
        f"samples.columns, like {{{name}: COLUMN}}. {suggest(name, sample.columns)}"
    )
