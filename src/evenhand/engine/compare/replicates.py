"""Makes an arm of each replicate in a comparison's results, as a study does."""

import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from evenhand.analysis.phrases import listed
from evenhand.config.replicates import replicate_name
from evenhand.core.errors import InputError
from evenhand.core.records.protocol import Replicate
from evenhand.data.results.recording import Recording, Wanted
from evenhand.data.results.replicates import by_replicate, telling_column
from evenhand.engine.compare.options import Options
from evenhand.models.backends.logs import read_results


@dataclass(frozen=True)
class Arms:
    """The arms whose rows are read and judged. The baseline's come first."""

    wanted: Mapping[str, Wanted]
    replicates: Mapping[str, Replicate] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def reported_as(self, arm: str) -> str:
        """Return the name that the user gave the arm, or the arm that it is a replicate of."""
        return self.replicates[arm].of if arm in self.replicates else arm

    @property
    def counts(self) -> dict[str, int]:
        """How many arms are read for each one that is reported."""
        return dict(Counter(map(self.reported_as, self.wanted)))

    @property
    def rivals(self) -> dict[str, str]:
        """For each arm, the baseline's replicate that it is held against."""
        baselines = list(self.wanted)[: next(iter(self.counts.values()))]
        places = {arm: one.index for arm, one in self.replicates.items()}
        return {arm: baselines[places.get(arm, 0) % len(baselines)] for arm in self.wanted}


def arms_of(wanted: Mapping[str, Wanted], options: Options) -> Arms:
    """Split each arm by the column that `--replicates` or `--shared-replicates` names, if any."""
    shared = bool(options.shared_replicates)
    if not (column := options.shared_replicates or options.replicates):
        return Arms(wanted)
    flag = "--shared-replicates" if shared else "--replicates"
    for one in (one for one in wanted.values() if read_results(one).holds_inputs):
        raise InputError(
            f"{flag} goes by a column of a table, and {one.path} is a tool's log. Save the scores "
            "of all its replicates as one table, with sample_id, score and that column."
        )
    parts = {arm: by_replicate(one, column, flag) for arm, one in wanted.items()}
    if all(len(own) < 2 for own in parts.values()):
        raise InputError(
            f'{flag}: no arm\'s results have a column "{column}" with two values or more. Check '
            "its name, or leave the option out."
        )
    if shared:
        _check_all_alike(parts, column)
    runs, replicates = dict[str, Wanted](), dict[str, Replicate]()
    for arm, own in parts.items():
        if len(own) < 2:
            runs[arm] = next(iter(own.values()), wanted[arm])
            continue
        for index, (label, one) in enumerate(own.items()):
            if (name := replicate_name(arm, index)) in wanted:
                raise InputError(f'--arm: "{name}" names a replicate of {arm}. Rename that arm.')
            runs[name] = one
            replicates[name] = Replicate(of=arm, index=index, label=label, shared=shared)
    alone = [arm for arm, own in parts.items() if len(own) < 2]
    remarks = (f'There are no replicates by "{column}" in {listed(alone)}.',) if alone else ()
    return Arms(runs, replicates, remarks)


def check_none_is_lost(arms: Arms, recordings: Mapping[str, Recording]) -> None:
    """Stop where a column tells apart a sample's rows, of which only the last would count."""
    for arm, recording in recordings.items():
        read = ("sample_id", *arms.wanted[arm].source.columns.values())
        if not (recording.cells and (column := telling_column(recording.cells(), read))):
            continue
        named = shlex.quote(column)
        ways = (
            "Only one column can name the replicates, so make one that holds both."
            if arms.replicates
            else f"If each arm has its own, as with training seeds, give --replicates {named}. If "
            f"all arms share them, as with wordings, give --shared-replicates {named}."
        )
        raise InputError(
            f"{recording.source} has several rows of {arms.reported_as(arm)} for each sample, "
            f'which the column "{column}" tells apart. {ways} If they are draws of one model, '
            f"numbered 1, 2 and so on, give --columns repeat={named}. To keep only one of them, "
            f"give --where {named}=VALUE. If the later rows are retries, rename the column attempt."
        )


def _check_all_alike(parts: Mapping[str, Mapping[str, Wanted]], column: str) -> None:
    every = {label: arm for arm, own in parts.items() for label in own}
    for arm, own in parts.items():
        for label in (label for label in every if label not in own):
            raise InputError(
                f'--shared-replicates: {every[label]} has the {column} "{label}", and {arm} does '
                "not. Give every arm the same ones or, if each has its own, use --replicates."
            )
