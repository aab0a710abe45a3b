"""Says which answers earlier runs made, and what shows that their models are unchanged."""

from collections.abc import Iterable, Iterator

from evenhand.analysis.phrases import ABSENT, count
from evenhand.core.records.calls import Evidence
from evenhand.core.records.report import Report
from evenhand.report.sections import cells
from evenhand.report.sections.blocks import Block, table

_EVIDENCE: dict[Evidence, str] = {
    "weights": "Its weights have the same digest",
    "id": "Its vendor never changes the model behind this id",
    "watch": "The watched files are unchanged",
    "version": "The version that you gave it is unchanged",
    "probe": "Some requests are sent again before old answers are compared with new ones",
}


def sentence(report: Report, all_kept: bool = False) -> Iterator[str]:
    """Yield how many answers were kept, and from when. `all_kept` is for a run that did nothing."""
    arms = [one for one in report.answers.values() if all_kept or one.n_kept]
    if arms:
        kept = sum(one.n if all_kept else one.n_kept for one in arms)
        times = [
            time
            for one in arms
            for time in (one.first_called, one.last_called if all_kept else one.last_kept)
        ]
        total = count(sum(one.n for one in report.answers.values()), "answer")
        yield f"Kept from earlier runs: {kept:,} of {total}, called {_span(times)}."
    if all_kept and any(one.evidence == "probe" for one in arms):
        yield "No model was called, so a change to one would go unseen. To call again, add --fresh."


def section(report: Report) -> Iterator[Block]:
    """Yield the report's section, which a run that kept nothing does not have."""
    kept = {name: one for name, one in report.answers.items() if one.n_kept}
    if not kept:
        return
    yield from sentence(report)
    rows = (
        [
            cells.arm(report, name),
            f"{one.n_kept:,} of {one.n:,}",
            _span([one.first_called, one.last_kept]),
            _EVIDENCE[one.evidence] if one.evidence else ABSENT,
        ]
        for name, one in kept.items()
    )
    yield table(["Arm", "Kept", "Called", "How we know that the model is the same"], rows)
    if any(one.evidence == "probe" for one in kept.values()):
        yield (
            "That check (a probe) sends 20 requests, so it can miss a change to a few replies. To "
            "be sure, run with --fresh."
        )


def _span(times: Iterable[str | None]) -> str:
    minutes = sorted({time[:16].replace("T", " ") for time in times if time})
    if len(minutes) == 1:
        return f"{minutes[0]} UTC"
    return f"{minutes[0]} to {minutes[-1]} UTC"
