"""Renders one task's samples as one arm asks them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evenhand.config.samples import Samples
from evenhand.config.shots import Shots
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample
from evenhand.core.tool_calls import as_reference, calls_in
from evenhand.core.workspace import Workspace
from evenhand.data.samples.choices import CHOICES, Lettered, references_in
from evenhand.data.samples.prompts import Template, load_template
from evenhand.data.samples.shots import SHOTS
from evenhand.data.samples.shuffling import shuffled
from evenhand.data.tables import as_text


@dataclass(frozen=True)
class Form:
    template: Template
    samples: Samples
    inner: tuple[Template, ...] = ()
    """The task's prompt and a shared wording. Each makes the `prompt` that the next is given."""
    max_tokens: int | None = None
    """The task's, where that is not the arm's."""
    shots: Shots | None = None
    """None where no arm of the task draws any."""
    choices_seed: int | None = None
    lists_choices: bool = True
    """Whether the model is shown the options, and answers with a letter."""

    @property
    def templates(self) -> list[Template]:
        return [self.template, *self.inner]

    @property
    def columns(self) -> frozenset[str]:
        read = self._read - {SHOTS} if self.shots else self._read
        return read | {CHOICES} if self.samples.choices else read

    @property
    def _read(self) -> frozenset[str]:
        return self.template.columns.union(*(one.columns for one in self.inner))

    def as_seen(self, sample: Sample) -> Sample:
        """Return a sample with its options in this arm's order."""
        if self.choices_seed is None:
            return sample
        return shuffled(sample, self.choices_seed, self.samples)

    def render(
        self, sample: Sample, attach: bool, examples: Sequence[Sample] = ()
    ) -> tuple[Message, ...]:
        """Render the messages that this arm sends for a sample, after its worked examples.

        Each example is a question and an answer in turns, unless a template lays `shots` out.
        """
        if SHOTS in self._read or not examples:
            return self.template.render(
                self._worded(sample, list(map(self._cells, examples))), attach
            )
        turns = [turn for example in examples for turn in self._turns(example, attach)]
        return self.template.render(self._worded(sample), attach, turns)

    def _worded(self, sample: Sample, examples: Sequence[Mapping[str, Any]] = ()) -> Sample:
        """The sample as the arm's own template is given it."""
        if self.shots:
            sample = replace(sample, columns=sample.columns | {SHOTS: list(examples)})
        if self.samples.choices:
            choices = Lettered(sample[CHOICES])
            sample = replace(sample, columns=sample.columns | {CHOICES: choices})
            if self.lists_choices and CHOICES not in self._read:  # The model would never see them.
                sample = replace(sample, prompt=f"{sample.prompt or ''}\n{choices}".lstrip())
        for inner in self.inner:
            sample = replace(sample, prompt=inner.render(sample, attach=False)[-1].content)
        return sample

    def _cells(self, example: Sample) -> dict[str, Any]:
        example = self.as_seen(example)
        return self._worded(example).cells | {"reference": self._answer(example)}

    def _turns(self, example: Sample, attach: bool) -> list[Message]:
        if (calls := calls_in(example.reference)) and as_reference(calls) == example.reference:
            raise InputError(
                "shots: the examples' answers are tool calls, which cannot be sent as turns with "
                "no results. Lay them out in a template, with {% for shot in shots %}."
            )
        example = self.as_seen(example)
        try:
            asked = self.template.question(self._worded(example), attach)
        except InputError as error:
            raise InputError(f"shots: in an example, {error}") from None
        turns = [turn for turn in asked if turn.role != "system"]
        return [*turns, Message("assistant", self._answer(example))]

    def _answer(self, example: Sample) -> str:
        """Of several references that are each right, the first."""
        reference = example.reference
        if isinstance(reference, list) and all(isinstance(one, str) for one in reference):
            reference = next(iter(references_in(reference)), "")
        if self.samples.choices and not self.lists_choices:
            return str(example[CHOICES][reference])
        return as_text(reference)


Forms = dict[str, dict[str, Form]]
"""By task and then arm."""


def forms_of(workspace: Workspace, study: Study) -> Forms:
    """Load the templates of every arm in every task."""

    @cache
    def template(folder: Path, prompt: str, *systems: str) -> Template:
        # A commit from before the study has no templates of its own.
        return load_template(folder if folder.is_dir() else workspace.templates, prompt, *systems)

    forms: Forms = {}
    for name, task in study.suite.items():
        no_shots = Shots(k=0) if any(one.shots for one in task.arms.values()) else None
        for arm in study.arms:
            own, shared = task.arms[arm.name], arm.replicate
            load = partial(
                template,
                Workspace(
                    workspace.root_in(arm.checkout), standalone=workspace.standalone
                ).templates,
            )
            places = {f"tasks.{name}.prompt": task.prompt, "replicates": shared and shared.prompt}
            inner = {key: one for key, one in places.items() if one and one != own.prompt}
            for key, prompt in inner.items():
                if len(load(prompt).turns) > 1:
                    raise InputError(
                        f"{key}: {prompt} has several turns, so it cannot stand inside the prompt "
                        f"of {arm.whole_name}. Make it one turn, or let the arms differ in "
                        "`system`."
                    )
            if "replicates" in inner and not load(own.prompt).reads_prompt:
                raise InputError(
                    f"replicates: each wording makes the `prompt` that {arm.whole_name}'s own "
                    f"template is given, and {own.prompt} does not read it. Put {{{{ prompt }}}} "
                    "there, or give each arm its own wordings, under its `replicates`."
                )
            systems = dict.fromkeys((task.system, shared.system if shared else None, own.system))
            forms.setdefault(name, {})[arm.name] = Form(
                load(own.prompt, *filter(None, systems)),
                task.samples,
                tuple(map(load, dict.fromkeys(inner.values()))),
                max_tokens=None if own.max_tokens == arm.decoding.max_tokens else own.max_tokens,
                shots=own.shots or no_shots,
                choices_seed=arm.choices_seed if task.samples.choices else None,
                lists_choices=not arm.strategy.scores_text,
            )
    return forms
