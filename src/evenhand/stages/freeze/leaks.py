"""Looks for the frozen samples in the prompts' examples and in the named training data."""

from collections.abc import Iterator, Mapping

from evenhand.analysis.before import leakage
from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.records.files import read_lines
from evenhand.records.findings import Finding
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.samples.leakage import found_in_files, found_in_text
from evenhand.samples.prompts import Template


def leaks(
    workspace: Workspace, study: Study, templates: Mapping[str, Template]
) -> Iterator[Finding]:
    for arm, template in templates.items():
        if template.fixed_text.strip():
            inputs = _texts(workspace, template.columns)
            yield from leakage(
                f"the prompt of {arm}", arm, found_in_text(inputs, template.fixed_text)
            )
    columns = frozenset().union(*(template.columns for template in templates.values()))
    for name in study.samples.training_data:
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
