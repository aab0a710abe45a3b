"""Freezes what each arm sends, and keeps from the arms what only the judges may see."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack

from msgspec.structs import replace

from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.files import json_line, read_lines, replacing
from evenhand.core.join import shuffled_samples
from evenhand.core.logged_system import logged_system, note_replaced
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.workspace import Workspace
from evenhand.data.samples.logs import system_columns
from evenhand.engine.freeze.forms import Forms
from evenhand.engine.freeze.samples import Columns, inputs_of
from evenhand.engine.freeze.shots import Examples, check_can_show
from evenhand.models.backends import backend_for
from evenhand.strategies import Strategy


def columns_read(study: Study, forms: Forms, strategies: Mapping[str, Strategy]) -> Columns:
    """Return the columns that can reach a model in each task. Refuse those that a judge keeps."""
    kept, columns = set(study.kept_columns), dict[str, list[str] | None]()
    takes_all = any(backend_for(arm).takes_columns for arm in study.arms)
    for task, of_arms in forms.items():
        read = set[str]()
        for arm in study.arms:
            own, checker = strategies[arm.name].columns, arm.strategy.checker
            shown = of_arms[arm.name].columns | (own - checker.kept_columns if checker else own)
            for column in sorted(shown & kept):
                raise InputError(
                    f'{arm.whole_name} reads the column "{column}", which the judge scores by, so '
                    "the model would see how it is marked. Take it out of the template, or put "
                    "what the model may see in a column of its own."
                )
            read |= shown | own
        columns[task] = None if takes_all else sorted(read)
    return columns


def users_columns(study: Study, strategies: Mapping[str, Strategy]) -> tuple[str, ...]:
    """Return the columns that hold a user's goal or later turns, in any arm's conversation."""
    talking = (strategies[arm.name] for arm in study.arms if arm.strategy.name == "conversation")
    return tuple(study.with_sources(set().union(*(one.columns for one in talking))))


def freeze_prompts(
    workspace: Workspace,
    study: Study,
    strategy: Strategy,
    forms: Forms,
    columns: Columns,
    examples: Examples,
    of_user: tuple[str, ...],
) -> str:
    """Write an arm's prompts, and return the hash of its rendered messages.

    Under `choices_seed`, also write the samples as it sees them, for the judges. Note the
    samples whose logged system message it does not send.
    """
    arm, rendered, design = strategy.job.arm, hashlib.sha256(), study.design
    attach, kept = strategy.attaches_files and not arm.is_application, study.kept_columns
    replaced, hidden = set[str](), of_user if arm.is_application else ()
    with ExitStack() as stack:
        file, own_samples = stack.enter_context(replacing(workspace.prompts(arm.name))), None
        if arm.choices_seed is not None:
            own_samples = stack.enter_context(replacing(shuffled_samples(workspace, arm.name)))
        for sample in read_lines(workspace.samples, Sample):
            task = design.task_of(sample.sample_id)
            form, drawn = forms[task][arm.name], examples.of(sample, task, arm.name)
            check_can_show(drawn, attach, arm.whole_name)
            seen, inputs = form.as_seen(sample), inputs_of(sample, columns[task], kept)
            if seen is not sample:
                inputs = replace(inputs_of(seen, columns[task], kept), unshuffled=inputs.sha256())
            messages = form.render(strategy.opening(seen), attach, drawn)
            if seen.messages and messages[: len(logged := logged_system(seen))] != logged:
                replaced.add(sample.sample_id)
            scored = strategy.continuations(seen)
            prompt = strategy.prepare(
                Prompt(
                    sample.sample_id, messages, inputs, form.max_tokens, scored, user_columns=hidden
                )
            )
            file.write(json_line(prompt))
            rendered.update(json_line(prompt.messages))
            if own_samples:
                own_samples.write(json_line(seen))
    if replaced:
        holders = (name for task in study.suite.values() for name in system_columns(task.samples))
        note_replaced(workspace, replaced, holders)
    return rendered.hexdigest()
