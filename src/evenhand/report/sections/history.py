"""Makes the sections on what came before this run: earlier tries, and looks at a held-out part."""

from collections.abc import Iterator

from evenhand.analysis.decision.reach import TRIES_BEFORE_ADVICE
from evenhand.analysis.phrases import percent, which_try
from evenhand.core.records.report import LOOK_LEVELS, Report
from evenhand.report.sections.blocks import Block, Cell

TRIES, HELD_OUT = "Tries", "Held-out part"


def badges(report: Report) -> Iterator[tuple[str, Cell]]:
    """Yield a few words on the run's place in the study, and the section that explains them."""
    if look := report.holdout:
        state = "sealed" if report.sealed else "shown, and so used up"
        yield HELD_OUT, Cell(f"Held-out look {look.look} of {len(LOOK_LEVELS)}", state)
    elif report.exploring:
        yield HELD_OUT, Cell("Exploring", "a part is held out")
    if report.earlier_tries and not report.holdout:
        said = "the verdict allows for those up to then"
        if report.tries >= TRIES_BEFORE_ADVICE and not report.exploring:
            said += ", but confirm it on new samples"
        yield TRIES, Cell(which_try(report).capitalize(), said)


def tries(report: Report) -> Iterator[Block]:
    """Yield the section on the comparisons that were made before this run."""
    if not report.earlier_tries or report.holdout:
        return
    yield (
        f"This was {which_try(report)} on these samples. Among many tries one wins by luck, so a "
        "verdict and its p-value count each earlier try as one more arm. The intervals do not, so "
        "one can miss zero while its verdict is inconclusive. A comparison keeps the count of its "
        "first run, so there may have been more tries since."
    )
    if report.answers:
        yield "To list all the runs, run: evenhand runs"


def held_out(report: Report) -> Iterator[Block]:
    """Yield the section on the held-out part, for a look at it or a run that explores the rest."""
    if report.exploring:
        yield (
            "A part of the samples is held out, and this run is on the rest. Read these outputs "
            "and edit as often as you like: their verdicts are provisional, and no arm is "
            "chosen on them. To decide on the held-out "
            "part, run again with --confirm."
        )
    if not (look := report.holdout):
        return
    yield (
        f"This is look {look.look} of {len(LOOK_LEVELS)} at the held-out samples. The looks share "
        f"a 5% chance of a false verdict, and this one takes {percent(look.level)}. So every "
        f"interval is a {percent(report.confidence)} one, which is wider than the usual 95%."
    )
    if report.sealed:
        yield (
            "The report shows none of their text, ids or outputs, so that no arm can be fitted to "
            "them. Adding --show to --confirm shows the samples, and uses the part up."
        )
    else:
        yield "The samples are shown, so the part is used up. Another look needs new samples."
