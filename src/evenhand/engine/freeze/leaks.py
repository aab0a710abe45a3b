"""Looks for the frozen samples in the prompts' examples and in the named training data."""

from collections.abc import Iterator

from msgspec.structs import replace

from evenhand.analysis.preflight import leakage
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.records.findings import Finding
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.choices import CHOICES, references_in
from evenhand.data.samples.leakage import found_in_files, found_in_text
from evenhand.data.samples.shots import texts_of
from evenhand.engine.freeze.forms import Form, Forms
from evenhand.engine.freeze.shots import Examples, input_columns


def leaks(
    workspace: Workspace, study: Study, forms: Forms, examples: Examples
) -> Iterator[Finding]:
    """Report the samples that stand in a prompt's examples or in the training data."""
    found_in: dict[tuple[str, frozenset[str]], list[str]] = {}
    for name, arms in study.replicates.items():
        own = (of_task[arm.name] for arm in arms for of_task in forms.values())
        templates = [template for form in own for template in form.templates]
        text = "\n".join(dict.fromkeys(template.fixed_text for template in templates))
        read = frozenset().union(*(template.columns for template in templates))
        if text.strip() and (text, read) not in found_in:
            found_in[text, read] = found_in_text(_texts(workspace, read), text)
        yield from leakage(f"the prompt of {name}", name, found_in.get((text, read), ()))
        among = _among_own_examples(workspace, study, forms, examples, [arm.name for arm in arms])
        yield from leakage(f"the examples that {name} is shown with it", name, among)
    every = (form for of_task in forms.values() for form in of_task.values())
    columns = frozenset().union(*(form.columns for form in every))
    training = (name for task in study.suite.values() for name in task.samples.training_data)
    for name in dict.fromkeys(training):
        if not (path := workspace.root / name).exists():
            raise InputError(f"samples.training_data: there is no {name}. Correct the path.")
        found = found_in_files(_texts(workspace, columns), [path])
        yield from leakage(name, None, (one for ids in found.values() for one in ids))


def _among_own_examples(
    workspace: Workspace, study: Study, forms: Forms, examples: Examples, arms: list[str]
) -> Iterator[str]:
    """Yield the samples that stand in an example drawn for them, or in a column of their own."""
    own = [of_task[arm] for of_task in forms.values() for arm in arms]
    if not any(form.shots or form.columns - {CHOICES} for form in own):
        return
    design = study.design
    for sample in (one for one in read_lines(workspace.samples, Sample) if not one.files):
        task = design.task_of(sample.sample_id)
        for arm in arms:
            form = forms[task][arm]
            read = sorted(input_columns(form))
            drawn = (texts_of(one, read) for one in examples.of(sample, task, arm))
            asked = texts_of(sample, read)
            if any(_stands(asked, texts) for texts in drawn) or _in_a_column(sample, form, read):
                yield sample.sample_id
                break


def _in_a_column(sample: Sample, form: Form, read: list[str]) -> bool:
    """A passage may quote the question. It is an example of it where it gives the answer too."""
    if not any(template.reads_prompt for template in form.templates):
        sample = replace(sample, prompt=None)
    for column in (name for name in read if name != CHOICES):
        cell = sample.columns.get(column)
        asked = texts_of(sample, (name for name in read if name not in (column, CHOICES)))
        held = list(_leaves(cell))
        if _stands([max(asked, key=len)] if asked else [], held):
            answers = references_in(sample.reference)
            if not isinstance(cell, str) or any(
                one.casefold() in cell.casefold() for one in answers
            ):
                return True
    return False


def _stands(asked: list[str], held: list[str]) -> bool:
    """Whether all that is asked stands in the texts that are held."""
    if not asked or max(map(len, asked)) > 2 * sum(map(len, held)):
        return False
    text, longest = "\n".join(held), max(asked, key=len)
    return bool(found_in_text([("", longest)], text)) and all(
        one in held or found_in_text([("", one)], text) for one in asked
    )


def _leaves(cell: object) -> Iterator[str]:
    if isinstance(cell, dict | list):
        for one in cell.values() if isinstance(cell, dict) else cell:
            yield from _leaves(one)
    elif isinstance(cell, str):
        yield cell


def _texts(workspace: Workspace, columns: frozenset[str]) -> Iterator[tuple[str, str]]:
    for sample in read_lines(workspace.samples, Sample):
        # With a file, the text is not the whole input, and is often the same for every sample.
        if not sample.files:
            turns = [turn.content for turn in sample.messages if turn.role == "user"]
            cells = [str(value) for name, value in sample.columns.items() if name in columns]
            yield sample.sample_id, sample.prompt or " ".join(turns or cells)
