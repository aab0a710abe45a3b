"""Writes what the history needs to know of a frozen study."""

from collections.abc import Iterable, Mapping

from evenhand.config.study import Study
from evenhand.core.files import write_json
from evenhand.core.hashing import sha256_file, sha256_json
from evenhand.core.records.calls import WEIGHTS
from evenhand.core.records.protocol import Protocol
from evenhand.core.workspace import Workspace
from evenhand.engine.freeze.forms import Forms
from evenhand.engine.freeze.samples import FrozenSamples
from evenhand.engine.history.holdout import check_a_look_is_left
from evenhand.engine.history.inputs import FrozenInputs, inputs_file, packed
from evenhand.engine.history.log import History
from evenhand.engine.jobs.differences import Settings


def write_inputs(
    workspace: Workspace,
    study: Study,
    samples: FrozenSamples,
    protocol: Protocol,
    settings: Mapping[str, Settings],
    barred: Iterable[bytes],
    forms: Forms,
) -> None:
    """Write out/frozen/inputs.json, and stop on a damaged history or a look that is not left."""
    hashed = {
        arm: {item: (_hash(one.value), one.shown) for item, one in own.items()}
        for arm, own in settings.items()
    }
    # By its config alone: the baseline's code or weights may share a file with the other arm's.
    baseline = [
        {
            item: _hash(one.value)
            for item, one in settings[arm].items()
            if one.value is not None and item not in WEIGHTS
        }
        for arm in study.baselines
    ]
    jobs = [(sha256_file(workspace.job(arm.name)), arm.extract) for arm in study.arms]
    judges = [protocol.judge, *(task.judge for task in protocol.tasks or ())]
    asked = [jobs, protocol.references_digest, [judge and judge.sha256 for judge in judges]]
    frozen = FrozenInputs(
        fingerprints=samples.fingerprints,
        baseline=sha256_json(baseline)[:16],
        asked=sha256_json(asked)[:16],
        settings=hashed,
        part=samples.part,
        barred=packed(barred),
        templates={arm.name: _texts(forms, arm.name) for arm in study.arms if arm.has_model},
    )
    write_json(inputs_file(workspace), frozen)
    History(workspace).check_is_whole()
    check_a_look_is_left(workspace)


def _texts(forms: Forms, arm: str) -> dict[str, str]:
    templates = (one for of_task in forms.values() for one in of_task[arm].templates)
    return {name: text for one in templates for name, text in one.texts.items()}


def _hash(value: object) -> str:
    """A template is listed once for each task, and one more task makes it no other template."""
    if isinstance(value, list):
        value = list(dict.fromkeys(map(sha256_json, value)))
    return sha256_json(value)[:12]
