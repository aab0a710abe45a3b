"""Finds samples that were made from a few templates, and so are not independent.

A sample's pattern is its text with the rarer words blanked out. Samples are templated where a few
patterns cover nearly all of them, and leave only a few words to fill in. An instruction that all
share counts for nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, groupby
from os.path import commonprefix
from random import Random

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count, in_task, listed, setting, short
from evenhand.core.records.design import Design
from evenhand.core.records.findings import Finding
from evenhand.core.records.samples import Sample

MOST_READ, LEAST_READ = 600, 100
"""How many samples are drawn in all, and from each task of a large suite."""
FEWEST_SAMPLES, FEWEST_TEMPLATES, FEWEST_COPIES = 30, 3, 5
COVERED = 0.8
FEWEST_SHARED, ALIKE = 4, 0.6
"""Two patterns are one if they share this many words, and this much of the shorter one's."""
LONGEST = 1_000
SLOT = "…"

_TOKEN = re.compile(r"\d+(?:[.,:]\d+)*|[\u2e80-\u9fff]|[^\W\d\u2e80-\u9fff]+|\S")
_NAMES_A_TEMPLATE = re.compile(r"template|pattern", re.IGNORECASE)

Words = list[str]
Groups = list[list[int]]
"""The samples of each template, by their places."""


def templated_samples(samples: Iterable[Sample], design: Design) -> list[Finding]:
    """Report samples that are made from a few templates, in a study that groups none."""
    if design.cluster:
        return []
    found = (_finding(task, own) for task, own in _drawn(samples, design).items())
    return [first] if (first := next(filter(None, found), None)) else []


def _drawn(samples: Iterable[Sample], design: Design) -> dict[str, list[Sample]]:
    """Draw samples from each task by a seed, so that a file's size and order do not matter."""
    most, draw = max(MOST_READ // max(len(design.tasks), 1), LEAST_READ), Random(0).random
    kept, seen = defaultdict[str, list[Sample]](list), Counter[str]()
    for sample in samples:
        seen[task := design.task_of(sample.sample_id)] += 1
        if seen[task] <= most:
            kept[task].append(sample)
        elif (place := int(draw() * seen[task])) < most:
            kept[task][place] = sample
    return kept


def _finding(task: str, samples: list[Sample]) -> Finding | None:
    # Samples with one input are one group already.
    distinct = {text: sample for sample in samples if (text := _text(sample))}
    if len(distinct) < FEWEST_SAMPLES:
        return None
    samples, shared = list(distinct.values()), max(len(commonprefix(list(distinct))) - 80, 0)  # noqa: RUF071 (no paths)
    words = [_TOKEN.findall(text[shared : shared + LONGEST]) for text in distinct]
    groups = _templates(words)
    column = _column(samples, groups)
    if not (groups or column):
        return None
    patterns = listed(setting(_pattern([words[at] for at in one]), 120) for one in groups[:2])
    seen = f"{count(len(groups), 'template')}, such as {patterns}" if groups else "a few templates"
    remedy = (
        f'Group them by the column "{short(column)}": samples.cluster={short(column)}'
        if column
        else "Add a column that names each sample's template, and set samples.cluster to it"
    )
    message = (
        f"The samples{in_task(task)} seem to be made from {seen}. Those of one template tend to "
        f"succeed or fail together, so the intervals may be too narrow. {remedy} (in `compare`, "
        "--cluster)."
    )
    return finding("templated_samples", None, message)


def _text(sample: Sample) -> str:
    asked = (turn.content for turn in reversed(sample.messages) if turn.role == "user")
    return sample.prompt or next(asked, "")


def _templates(texts: Sequence[Words]) -> Groups:
    """Group the texts by the coarsest patterns that explain them, the commonest first.

    There is no group where no patterns do.
    """
    seen, uses = Counter(chain.from_iterable(map(set, texts))), Counter(chain.from_iterable(texts))
    own = {word: times for word, times in seen.items() if times < 0.95 * len(texts)}
    most_free = max(3 * len(texts), 0.4 * sum(map(uses.__getitem__, own)))
    # Numbers and names fill slots however often they recur. But a name cannot be told from a word
    # that only ever starts a sentence, so the texts are read both ways.
    words = {word: times for word, times in own.items() if not word[0].isdigit()}
    unnamed = {
        word: times
        for word, times in words.items()
        if not word[0].isupper() or word.lower() in seen
    }
    found = _patterns(texts, unnamed, uses, most_free) or _patterns(texts, words, uses, most_free)
    return _merged(texts, found, own.keys())


def _merged(texts: Sequence[Words], groups: Groups, words: Set[str]) -> Groups:
    """Join the groups whose patterns differ only by words that stood in a slot."""
    frames: list[tuple[set[str], list[int]]] = []
    for group in groups:
        fixed = set(words).intersection(*(texts[at] for at in group))
        for frame, members in frames:
            if len(frame & fixed) >= max(FEWEST_SHARED, ALIKE * min(len(frame), len(fixed))):
                frame &= fixed
                members += group
                break
        else:
            frames.append((fixed, list(group)))
    merged = sorted((members for _, members in frames), key=len, reverse=True)
    return merged if len(merged) >= FEWEST_TEMPLATES else groups


def _patterns(
    texts: Sequence[Words], words: Mapping[str, int], uses: Counter[str], most_free: float
) -> Groups:
    """Group the texts by those of `words` that enough texts have, until too many are left out."""
    n, best = len(texts), Groups()
    for least in _rising(FEWEST_COPIES, n // FEWEST_TEMPLATES):
        kept = {word for word, times in words.items() if times >= least}
        if sum(map(uses.__getitem__, words.keys() - kept)) > most_free:
            break
        patterns = defaultdict[tuple[str, ...], list[int]](list)
        for at, text in enumerate(texts):
            patterns[tuple(filter(kept.__contains__, text))].append(at)
        groups = [one for key, one in patterns.items() if key and len(one) >= FEWEST_COPIES]
        covered = sum(map(len, groups))
        if len(groups) >= FEWEST_TEMPLATES and covered >= max(COVERED * n, sum(map(len, best))):
            best = groups
    return sorted(best, key=len, reverse=True)


def _rising(least: int, most: int) -> Iterator[int]:
    while least <= most:
        yield least
        least = least * 3 // 2


def _pattern(texts: Sequence[Words]) -> str:
    """Return the first text, with a blank for what the others do not all have."""
    common = set(texts[0]).intersection(*texts)
    runs = groupby(texts[0], common.__contains__)
    text = " ".join(" ".join(run) if shared else SLOT for shared, run in runs)
    return re.sub(r" ([.,:;?!])", r"\1", text)


def _column(samples: Sequence[Sample], groups: Groups) -> str | None:
    """Find the column that tells the templates apart, or else one whose name says that it does."""
    fits: dict[str, tuple[bool, int]] = {}
    for name in samples[0].columns:
        cells = [str(sample.columns.get(name)) for sample in samples]
        agreeing = sum(max(Counter(cells[at] for at in one).values()) for one in groups)
        follows = bool(groups) and agreeing >= 0.95 * sum(map(len, groups))
        named, values = bool(_NAMES_A_TEMPLATE.search(name)), len(set(cells))
        if (follows or named) and FEWEST_TEMPLATES <= values <= len(cells) / 2:
            fits[name] = named, values
    return max(fits, key=fits.__getitem__, default=None)
