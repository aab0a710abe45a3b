"""Looks for the frozen samples in the prompts' examples and in the named training data."""

from collections.abc import Iterator

from evenhand.analysis.preflight import leakage
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.records.findings import Finding
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.leakage import found_in_files, found_in_text
from evenhand.engine.freeze.among_examples import AmongExamples
from evenhand.engine.freeze.forms import Forms
from evenhand.engine.freeze.shots import Examples


def leaks(
    workspace: Workspace, study: Study, forms: Forms, examples: Examples
) -> Iterator[Finding]:
    """Report the samples that stand in a prompt's examples or in the training data."""
    found_in: dict[tuple[str, frozenset[str]], list[str]] = {}
    own_examples = AmongExamples(workspace, study, forms, examples)
    for name, arms in study.replicates.items():
        own = (of_task[arm.name] for arm in arms for of_task in forms.values())
        templates = [template for form in own for template in form.templates]
        text = "\n".join(dict.fromkeys(template.fixed_text for template in templates))
        read = frozenset().union(*(template.columns for template in templates))
        if text.strip() and (text, read) not in found_in:
            found_in[text, read] = found_in_text(_texts(workspace, read), text)
        yield from leakage(f"the prompt of {name}", name, found_in.get((text, read), ()))
        among = (one for arm in arms for one in own_examples.samples_of(arm.name))
        yield from leakage(f"the examples that {name} is shown with it", name, among)
    every = (form for of_task in forms.values() for form in of_task.values())
    columns = frozenset().union(*(form.columns for form in every))
    training = (name for task in study.suite.values() for name in task.samples.training_data)
    for name in dict.fromkeys(training):
        if not (path := workspace.root / name).exists():
            raise InputError(f"samples.training_data: there is no {name}. Correct the path.")
        found = found_in_files(_texts(workspace, columns), [path])
        yield from leakage(name, None, (one for ids in found.values() for one in ids))


def _texts(workspace: Workspace, columns: frozenset[str]) -> Iterator[tuple[str, str]]:
    for sample in read_lines(workspace.samples, Sample):
        # With a file, the text is not the whole input, and is often the same for every sample.
        if not sample.files:
            turns = [turn.content for turn in sample.messages if turn.role == "user"]
            cells = [str(value) for name, value in sample.columns.items() if name in columns]
            yield sample.sample_id, sample.prompt or " ".join(turns or cells)
