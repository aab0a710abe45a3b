"""Makes the findings that can be known before the arms are run."""

from collections.abc import Iterable
from typing import Any

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count, in_task, listed, short
from evenhand.core.hashing import sha256_json
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlOutcome, ControlsReport
from evenhand.core.records.protocol import Protocol

KEPT_RULINGS = (
    "The judge's rulings on these controls were kept from an earlier run. If you have changed its "
    "model or server since, add --fresh, which makes every call again."
)
_HINTS = {
    "reference": " If it wants more than the bare reference, declare a reply that it accepts.",
    "other_answer": " If it is your own and judges only a reply's form, declare form_only=True.",
}
_FAULTS = {
    "padded": (
        "scored {} replies higher once they were padded, so it favours the arm that writes more",
        "Use another model, or say in the criteria that length earns nothing",
    ),
    "criterion": (
        "passed every test reply on {} criteria, even the replies that were meant to fail",
        "Use another model, reword the criterion, declare a reply that breaks it under the "
        "judge's `controls`",
    ),
    "check": (
        "passed every test reply on {} kinds of check, even the replies that were meant to fail",
        "Correct the checks, declare a reply that breaks one under the judge's `controls`",
    ),
}
"""For the kinds of control that are no plain reply to reject: what a failure means, and the remedy.
"""


def duplicate_samples(rows: Iterable[tuple[str, str | None, Any]]) -> list[Finding]:
    """Report samples that have the same input, given each one's id, input hash and reference."""
    first: dict[int, tuple[str, int]] = {}
    copies = 0
    shared: dict[str, None] = {}
    conflicting: dict[str, None] = {}
    for sample_id, input_sha256, reference in rows:
        if input_sha256 is None:
            continue
        # Fingerprints in place of the texts, so that a million samples fit in memory.
        key = hash(input_sha256)
        answer = hash(reference if isinstance(reference, str) else sha256_json(reference))
        if key not in first:
            first[key] = (sample_id, answer)
            continue
        copies += 1
        original, original_answer = first[key]
        (shared if answer == original_answer else conflicting).update(
            {original: None, sample_id: None}
        )
    if not copies:
        return []
    clashing = listed(map(short, conflicting))
    conflict = (
        f" The references of {clashing} conflict, so no arm can get them all right."
        if conflicting
        else ""
    )
    message = (
        f"An earlier sample's input stands again in {count(copies, 'sample')}. Samples with one "
        "input count as one group in the intervals, but each has its full weight in the scores."
        f"{conflict} Keep one sample for each input, or put what sets them apart in the prompt."
    )
    return [finding("duplicate_samples", None, message, conflicting | shared)]


def leakage(where: str, arm: str | None, sample_ids: Iterable[str]) -> list[Finding]:
    """Report samples that stand in a prompt's examples or in training data.

    `where` ends the sentence "The whole input of 3 samples stands in ...".
    """
    ids = list(dict.fromkeys(sample_ids))
    if not ids:
        return []
    message = (
        f"The whole input of {count(len(ids), 'sample')} stands in {where}. That flatters "
        f"{arm or 'any arm that saw it'}. Take those samples out of one or the other."
    )
    return [finding("leakage", arm, message, ids)]


def tools_not_delivered(
    arm: str, tokens_with: int | None, tokens_without: int | None
) -> list[Finding]:
    """Report it where a server seems not to show the tools to the model.

    Takes the input tokens of one request, sent with its tools and without.
    """
    if not tokens_with or not tokens_without or tokens_with > tokens_without:
        return []
    message = (
        f"The server counted {tokens_with:,} input tokens for {arm} with tools and "
        f"{tokens_without:,} without, so it left the tools out and the arm would fail for no "
        "fault of its own. Use a chat template that has tools, or set model.tool_format=json."
    )
    return [finding("tools_not_delivered", arm, message)]


def judge_named(controls: ControlsReport) -> str:
    """Name a judge, with its task or its measure where a study has several."""
    measure = f" of secondary.{controls.secondary}" if controls.secondary else ""
    return f"{controls.judge.name}{measure}{in_task(controls.task)}"


def failed_controls(controls: ControlsReport) -> list[Finding]:
    """Report each kind of control that a judge failed and that is not waived."""
    failed = [one for one in controls.outcomes if not one.waived and one.passed != one.total]
    messages = [_failed_control(controls, one) for one in failed]
    example = (
        "`controls: [{must: reject, reply: a worse reply, against: a better reply}]`"
        if controls.judge.pairwise
        else "`controls: [{must: reject, reply: a wrong reply}]`"
    )
    if failed and all(map(_is_waivable, failed)) and not _can_fail_without(controls, failed):
        messages[-1] += (
            " A waiver alone is not enough, since some control must show that the judge can score "
            f"a reply as wrong. So also declare one among the judge's keys, such as {example}."
        )
    if not controls.can_fail and not messages:
        example += "" if controls.judge.pairwise else ", or give the samples references"
        messages.append(
            f"No control shows that the judge {judge_named(controls)} can score a reply as wrong, "
            "under this study's options and with its waivers. Declare one among the judge's keys, "
            f"such as {example}."
        )
    return [finding("judge_failed_control", None, message) for message in messages]


def _is_waivable(outcome: ControlOutcome) -> bool:
    is_generated = outcome.kind not in ("declared", "built_in")
    return is_generated and outcome.must == "reject" and not outcome.unreadable


def _can_fail_without(controls: ControlsReport, failed: list[ControlOutcome]) -> bool:
    """Return whether some control would still get a low score, were these kinds waived."""
    # A check or a criterion that did reject a reply counts, even under a waiver.
    return controls.can_fail and any(
        one.kind in ("check", "criterion")
        or (one.passed and one.kind != "padded" and not one.waived and one not in failed)
        for one in controls.outcomes
        if one.must == "reject"
    )


def _failed_control(controls: ControlsReport, outcome: ControlOutcome) -> str:
    judge, share = judge_named(controls), f"{outcome.total - outcome.passed:,} of {outcome.total:,}"
    example = f" For example: {outcome.examples[0].rstrip('.')}." if outcome.examples else ""
    section = f"secondary.{controls.secondary}" if controls.secondary else "controls"
    waive = f", or give a reason under {section}.waive.{outcome.kind}"
    if outcome.unreadable:
        return _unreadable(judge, outcome, example)
    if outcome.kind in _FAULTS:
        fault, remedy = _FAULTS[outcome.kind]
        return f"The judge {judge} {fault.format(share)}.{example} {remedy}{waive}."
    did, bend = ("accepted", "high") if outcome.must == "reject" else ("rejected", "low")
    waivable = _is_waivable(outcome)
    return (
        f"The judge {judge} {did} {share} controls ({outcome.kind}) that it must {outcome.must}, "
        f"so its scores could be too {bend}.{example} Correct the judge{waive if waivable else ''}."
        f"{_HINTS.get(outcome.kind, '')}"
    )


def _unreadable(judge: str, outcome: ControlOutcome, example: str) -> str:
    wrong = outcome.total - outcome.passed - outcome.unreadable
    also = f", and the wrong verdict on {wrong:,}" if wrong else ""
    return (
        f"The judge {judge} gave no readable verdict on {outcome.unreadable:,} of "
        f"{outcome.total:,} controls ({outcome.kind}) that it must {outcome.must}{also}.{example} "
        "Use a model that ends with the VERDICT line, or raise the judge's max_tokens if it was "
        "cut off."
    )


def audit_protocol(protocol: Protocol) -> list[Finding]:
    """Return the findings that the protocol alone shows."""
    drawn_once = [
        arm.name for arm in protocol.arms if _draws_once(arm.decoding) and not arm.is_application
    ]
    return [*mixed_access(protocol), *judge_same_family(protocol), *single_draw(drawn_once)]


def mixed_access(protocol: Protocol) -> list[Finding]:
    """Report each arm that is called through a relay."""
    return [
        finding(
            "mixed_access",
            arm.name,
            f"{arm.name} is called through a relay, which may change the prompt, the parameters "
            "or the model, in either direction. Read its score as the route's, and call the "
            "official API to measure the model.",
        )
        for arm in protocol.arms
        if arm.access == "relay"
    ]


def judge_same_family(protocol: Protocol) -> list[Finding]:
    """Report a model judge or a simulated user that is of the same family as an arm's model."""
    roles = [("judge", judge.family) for judge in protocol.all_judges if judge.family]
    users = (arm.user for arm in protocol.arms)
    roles += (("simulated user", user.family) for user in users if user and user.family)
    found = []
    for role, family in dict.fromkeys(roles):
        kin = [
            arm.name for arm in protocol.arms if (arm.family or "").casefold() == family.casefold()
        ]
        if len(kin) in (0, len(protocol.arms)):
            continue
        message = (
            f"The {role} shares the {family} family with {listed(kin)} and not with the other "
            f"arms. Models tend to favour their own family's outputs. Use a {role} from another "
            "family."
        )
        found.append(finding("judge_same_family", kin[0] if len(kin) == 1 else None, message))
    return found


def single_draw(arms: list[str]) -> list[Finding]:
    """Report the given arms, which sample at random and have one repeat."""
    if not arms:
        return []
    message = (
        f"Sampling is random in {listed(arms)}, with one repeat, so another run will give other "
        "scores. Raise decoding.repeats to average the noise out."
    )
    return [finding("single_draw", None, message)]


def _draws_once(decoding: dict[str, Any]) -> bool:
    """Return whether an arm samples at random with one repeat.

    A temperature that is not sent leaves the server's own, which is seldom 0.
    """
    greedy = decoding.get("temperature") == 0 or decoding.get("top_k") == 1
    return bool(decoding) and not greedy and decoding.get("repeats", 1) == 1
