"""Finds the samples that stand among their own examples: drawn ones, or those in a column."""

from collections.abc import Iterator

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.core.files import read_lines
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.choices import CHOICES, references_in
from evenhand.data.samples.leakage import found_in_text
from evenhand.data.samples.shots import texts_of
from evenhand.engine.freeze.forms import Form, Forms
from evenhand.engine.freeze.shots import Examples, input_columns

_TELLING = 24
"""A shorter cell, such as a topic, is not what a sample asks."""


class AmongExamples:
    """Searches once for all the arms that are shown the same columns and examples."""

    def __init__(
        self, workspace: Workspace, study: Study, forms: Forms, examples: Examples
    ) -> None:
        self._workspace, self._design = workspace, study.design
        self._forms, self._examples = forms, examples
        self._found: dict[str, list[str]] = {}

    def samples_of(self, arm: str) -> list[str]:
        """Return the ids of the samples that stand among the examples that this arm shows them."""
        own = [of_task[arm] for of_task in self._forms.values()]
        if not any(form.shots or form.columns - {CHOICES} for form in own):
            return []
        key = repr([(sorted(form.columns), _reads_prompt(form), form.shots) for form in own])
        if key not in self._found:
            self._found[key] = list(self._search(arm))
        return self._found[key]

    def _search(self, arm: str) -> Iterator[str]:
        # With a file, the text is not the whole input.
        for sample in (one for one in read_lines(self._workspace.samples, Sample) if not one.files):
            task = self._design.task_of(sample.sample_id)
            form, drawn = self._forms[task][arm], self._examples.of(sample, task, arm)
            read = sorted(input_columns(form))
            shown = sample if _reads_prompt(form) else replace(sample, prompt=None)
            asked = texts_of(shown, read) if drawn else []
            if any(_stands(asked, texts_of(one, read)) for one in drawn) or any(
                _is_in_column(shown, column, read) for column in read if column != CHOICES
            ):
                yield sample.sample_id


def _reads_prompt(form: Form) -> bool:
    return any(template.reads_prompt for template in form.templates)


def _is_in_column(sample: Sample, column: str, read: list[str]) -> bool:
    """A passage may quote the question. It is an example where it gives the answer too."""
    cell = sample.columns.get(column)
    texts = texts_of(sample, (name for name in read if name not in (column, CHOICES)))
    asked = [one for one in texts if len(one) >= _TELLING or one == sample.prompt] or texts
    if not _stands(asked, held := list(_texts_in(cell))):
        return False
    if not isinstance(cell, str) and set(asked) <= {one.strip() for one in held}:
        return True
    text = "\n".join(held).casefold()
    return any(one.casefold() in text for one in references_in(sample.reference))


def _stands(asked: list[str], held: list[str]) -> bool:
    """Whether all that is asked stands in the texts that are held."""
    if not asked or len(longest := max(asked, key=len)) > 2 * sum(map(len, held)):
        return False
    text = "\n".join(held)
    return bool(found_in_text([("", longest)], text)) and all(
        one in held or found_in_text([("", one)], text) for one in asked
    )


def _texts_in(cell: object) -> Iterator[str]:
    if isinstance(cell, dict | list):
        for one in cell.values() if isinstance(cell, dict) else cell:
            yield from _texts_in(one)
    elif isinstance(cell, str):
        yield cell
