"""Renders one task's samples as one arm asks them."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.choices import CHOICES, Lettered
from evenhand.data.samples.prompts import Template, load_template


@dataclass(frozen=True)
class Form:
    template: Template
    inner: Template | None = None
    """The task's prompt, where the arm has its own. It makes the `prompt` that that is given."""
    has_choices: bool = False
    max_tokens: int | None = None
    """The task's, where that is not the arm's."""

    @property
    def templates(self) -> list[Template]:
        return [self.template, self.inner] if self.inner else [self.template]

    @property
    def columns(self) -> frozenset[str]:
        return self._read | {CHOICES} if self.has_choices else self._read

    @property
    def _read(self) -> frozenset[str]:
        return self.template.columns | self.inner.columns if self.inner else self.template.columns

    def render(self, sample: Sample, attach: bool) -> tuple[Message, ...]:
        """Render the messages that this arm sends for a sample."""
        if self.has_choices:
            choices = Lettered(sample[CHOICES])
            sample = replace(sample, columns=sample.columns | {CHOICES: choices})
            if CHOICES not in self._read:  # The model would never see them.
                sample = replace(sample, prompt=f"{sample.prompt or ''}\n{choices}".lstrip())
        if self.inner:
            sample = replace(sample, prompt=self.inner.render(sample, attach=False)[-1].content)
        return self.template.render(sample, attach)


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
        for arm in study.arms:
            own = task.arms[arm.name]
            load = partial(
                template, Workspace(workspace.root_in(arm.checkout), home=workspace.home).templates
            )
            inner = load(task.prompt) if task.prompt and task.prompt != own.prompt else None
            if inner and len(inner.turns) > 1:
                raise InputError(
                    f"tasks.{name}.prompt: {task.prompt} has several turns, so it cannot stand "
                    f"inside the prompt of {arm.name}. Make it one turn, or let the arms differ in "
                    "`system`."
                )
            forms.setdefault(name, {})[arm.name] = Form(
                load(own.prompt, *filter(None, dict.fromkeys((task.system, own.system)))),
                inner,
                has_choices=bool(task.samples.choices),
                max_tokens=None if own.max_tokens == arm.decoding.max_tokens else own.max_tokens,
            )
    return forms
