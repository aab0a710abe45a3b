"""Makes the protocol by which results from elsewhere are read."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd
from msgspec import UNSET

from evenhand.core.records.protocol import ArmProtocol, FailurePolicy, Metric, Protocol, Task
from evenhand.data.results.recording import Recording
from evenhand.engine.compare.measuring import Measuring
from evenhand.engine.compare.options import Options
from evenhand.engine.compare.replicates import Arms
from evenhand.engine.compare.sample_set import SampleSet


def protocol_of(
    known: SampleSet,
    recordings: Mapping[str, Recording],
    tables: Mapping[str, pd.DataFrame],
    arms: Arms,
    options: Options,
    measuring: Measuring | None = None,
) -> Protocol:
    """Make the protocol of a comparison.

    Before there are tables, it lacks what only the rows can tell.
    """
    judges = measuring.judges(tables) if measuring else {}
    judge, design = next(iter(judges.values()), None), known.design
    sizes = Counter(map(design.task_of, known.samples) if design.tasks else ())
    tasks = tuple(Task(name=task, n_samples=n, judge=judges.get(task)) for task, n in sizes.items())
    # Only our embedded engine records its hardware.
    hosted = {arm for arm, table in tables.items() if table["hardware"].notna().any()}
    return Protocol(
        run_id=known.digest[:12],
        name=" vs ".join(arms.counts),
        question=options.question,
        manifest_digest=known.digest,
        n_samples=options.looks[-1] if options.looks else len(known.samples),
        arms=tuple(
            ArmProtocol(
                name=arm,
                model_id=recording.model,
                access="self_hosted" if arm in hosted else None,
                strategy=recording.strategy,
                extract=options.extract_of(arms.reported_as(arm)),
                repeat_of=options.repeat_of.get(arms.reported_as(arm)),
                replicate=arms.replicates.get(arm, UNSET),
            )
            for arm, recording in recordings.items()
        ),
        varies=tuple(dict.fromkeys(("model", *options.varies))),
        judge=judge,
        metric=Metric(
            primary=judge.name if judge else None,
            operands=judge.operands if judge else None,
            aggregate=options.aggregate or "mean",
            k=options.k or UNSET,
            looks=options.looks or UNSET,
            margin=options.margin,
            cluster=options.cluster,
            breakdown=options.breakdown,
            length_counts=options.length_counts or UNSET,
        ),
        failure_policy=FailurePolicy(
            truncated=options.truncated,
            unparsable=options.unparsable,
            thinking_only=options.thinking_only,
            refusals=measuring.failures.refusals if measuring else None,
        ),
        secondary=(measuring.secondary if measuring else ()) or UNSET,
        tasks=tasks or UNSET,
    )
