"""Makes the sections on what came before this run: earlier tries, and looks at a held-out part."""

from collections.abc import Iterator

from evenhand.analysis.decision.reach import TRIES_BEFORE_ADVICE
from evenhand.analysis.phrases import earlier_tries, listed, percent, which_try
from evenhand.core.records.report import LOOK_LEVELS, Report
from evenhand.report.sections.blocks import Block, Cell, short

TRIES, HELD_OUT = "Tries", "Held-out part"


def badges(report: Report) -> Iterator[tuple[str, Cell]]:
    """Yield a few words on the run's place in the study, and the section that explains them."""
    if look := report.holdout:
        state = "sealed" if report.sealed else "shown, and so used up"
        yield HELD_OUT, Cell(f"Held-out look {look.look} of {len(LOOK_LEVELS)}", state)
    elif report.exploring:
        yield HELD_OUT, Cell("Exploring", "a part is held out")
    if report.earlier_tries and not report.holdout:
        said = f"corrected for {earlier_tries(report)}"
        if report.tries >= TRIES_BEFORE_ADVICE and not report.exploring:
            said += "; confirm it on new samples"
        yield TRIES, Cell(which_try(report).capitalize(), said)


def tries(report: Report) -> Iterator[Block]:
    """Yield the section on the comparisons that were made before this run."""
    if not report.earlier_tries or report.holdout:
        return
    yield (
        f"This run came after {earlier_tries(report)} on these samples. One of many tries can win "
        "by luck, so the verdict and its p-value are corrected for their number. The intervals "
        "are not, so an interval can exclude zero while the verdict is inconclusive. Tries made "
        "after this comparison first ran are not counted."
    )
    if report.answers:
        yield "To list all the runs, run: evenhand runs"


def held_out(report: Report) -> Iterator[Block]:
    """Yield the section on the held-out part, for a look at it or a run that explores the rest."""
    if report.exploring:
        yield (
            "A part of the samples is held out, and this run is on the rest. Read these outputs "
            "and edit as often as you like: their verdicts are provisional, and no arm is "
            "chosen on them. Each run prints how many looks the held-out part has left. If it has "
            "one, the same command with --confirm decides."
        )
    if not (look := report.holdout):
        return
    yield (
        f"This is look {look.look} of {len(LOOK_LEVELS)} at the held-out samples. The looks share "
        f"a 5% risk of a false verdict, and this one uses {percent(look.level)}. So it reports "
        f"{percent(report.confidence)} intervals, which are wider than the usual 95%."
    )
    yield (
        "Earlier tries ran on other samples, so they do not affect this verdict and are not "
        "recorded here. To list them, run: evenhand runs"
    )
    if prompts := list(_prompts(report)):
        yield (
            f"The report has only the prompts' names: {listed(prompts)}. To read their text, run "
            "evenhand runs with this run's number."
        )
    if report.sealed:
        yield (
            "The report shows no held-out text, id or output, so that no arm can be tuned on "
            "them. Adding --show to --confirm shows the samples, and uses the part up."
        )
    else:
        yield "The samples are shown, so the part is used up. Another look needs new samples."


def _prompts(report: Report) -> Iterator[str]:
    for arm in report.protocol.arms:
        if names := dict.fromkeys(short(run.prompt) for run in arm.runs if run.prompt):
            yield f"{short(arm.name)} uses the prompt {' or '.join(names)}"
