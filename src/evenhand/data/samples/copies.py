"""Finds copies of many texts in a stream, at the speed of numpy.

Every 16-byte gram of the texts is indexed, and the stream is looked up at every 8th byte, so any
shared run of 23 bytes is seen. Where enough grams of one text meet, the place is compared with it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STRIDE = 8
_GRAM = 2 * _STRIDE
SHORTEST = _GRAM + _STRIDE - 1
"""A shorter text could fall between two looks."""

_NEAR_SHARE = 0.8
_NEAR_BYTES = 40
_FILTER_BITS = 24

Array = NDArray[Any]


class CopyFinder:
    """Finds exact and near copies of some texts.

    A near copy has four fifths of a text's own bytes: those that the other texts lack. So an
    instruction that all texts start with is no evidence, and a text that is a template with a few
    slots filled in is found only as an exact copy.
    """

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._texts = texts
        self._lengths = np.array([len(text) for text in texts])
        counts = self._lengths - _GRAM + 1
        owners = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
        offsets = _ramps(counts)
        words = _words(b"".join(texts))
        places = (np.cumsum(self._lengths) - self._lengths)[owners] + offsets
        hashes = _mix(words[places], words[places + _STRIDE])
        order = np.argsort(hashes, kind="stable")
        sharers = np.empty(len(order), np.int32)
        sharers[order] = _count_sharers(hashes[order], owners[order])
        self._shared = np.split(sharers > 1, np.cumsum(counts)[:-1])

        # A copy shows the grams of one offset in eight. Of each such set, index the rarest.
        phases = owners * _STRIDE + offsets % _STRIDE
        rarest = np.full(len(texts) * _STRIDE, len(texts), np.int32)
        np.minimum.at(rarest, phases, sharers)
        kept = order[(sharers == rarest[phases])[order]]
        self._hashes, self._owners, self._offsets = hashes[kept], owners[kept], offsets[kept]
        shown = np.bincount(phases[kept], minlength=len(rarest)).reshape(-1, _STRIDE).min(axis=1)
        self._votes_needed = np.maximum(shown // 5, 1)
        self._filter = np.zeros(1 << _FILTER_BITS, bool)
        self._filter[_slots(self._hashes)] = True
        self.overlap = 2 * int(self._lengths.max())
        """How much of one piece of the stream must start the next, for no copy to be cut."""

    def find(self, piece: bytes, known: Iterable[int]) -> set[int]:
        """Return the indices of the texts that stand in `piece`, beside those already `known`."""
        found = set()
        for index, start in self._candidates(piece, list(known)):
            if index not in found:
                text = self._texts[index]
                slack = len(text) // 2
                window = piece[max(start - slack, 0) : start + len(text) + slack]
                if text in window or _is_near(text, self._shared[index], window):
                    found.add(index)
        return found

    def _candidates(self, piece: bytes, known: list[int]) -> Iterator[tuple[int, int]]:
        """Each text and place where enough of its grams agree on where it would start."""
        words = np.frombuffer(piece, "<u8", len(piece) // _STRIDE)
        hashes = _mix(words[:-1], words[1:])
        looks = np.flatnonzero(self._filter[_slots(hashes)])
        looks = looks[np.argsort(hashes[looks])]  # A search for sorted keys stays in the cache.
        first = np.searchsorted(self._hashes, hashes[looks], "left")
        counts = np.searchsorted(self._hashes, hashes[looks], "right") - first
        entries = np.repeat(first, counts) + _ramps(counts)
        owners = self._owners[entries]
        starts = np.repeat(looks, counts) * _STRIDE - self._offsets[entries]
        order = np.lexsort((starts, owners))
        order = order[~np.isin(owners[order], known)]
        owners, starts = owners[order], starts[order]
        last = np.arange(len(owners)) + self._votes_needed[owners] - 1
        within = np.minimum(last, len(owners) - 1)
        reach = self._lengths[owners] // 4
        agree = (last == within) & (owners[within] == owners) & (starts[within] - starts <= reach)
        owners, starts, reach = owners[agree], starts[agree], reach[agree]
        new = np.ones(len(owners), bool)
        new[1:] = (owners[1:] != owners[:-1]) | (np.diff(starts // reach) != 0)
        return zip(owners[new].tolist(), starts[new].tolist(), strict=True)


def _is_near(text: bytes, shared_grams: Array, window: bytes) -> bool:
    if len(text) < _NEAR_BYTES or len(window) < _STRIDE:
        return False
    own = ~_covered(shared_grams, _GRAM)
    if own.sum() < _NEAR_BYTES:
        return False
    present = set(_words(window).tolist())
    matched = np.array([word in present for word in _words(text).tolist()])
    return bool(_covered(matched, _STRIDE)[own].mean() >= _NEAR_SHARE)


def _covered(starts: Array, length: int) -> Array:
    """Which bytes lie in a gram of `length` that starts at a true place."""
    return np.convolve(starts, np.ones(length)) > 0


def _count_sharers(hashes: Array, owners: Array) -> Array:
    """For each gram, sorted by hash and then owner, the number of texts that hold it."""
    new_hash = np.r_[True, hashes[1:] != hashes[:-1]]
    new_owner = new_hash | np.r_[True, owners[1:] != owners[:-1]]
    groups = np.cumsum(new_hash) - 1
    sharers: Array = np.bincount(groups[new_owner])[groups]
    return sharers


def _words(data: bytes) -> Array:
    """The eight bytes from each offset on, as one number."""
    return np.ndarray((len(data) - _STRIDE + 1,), "<u8", data, strides=(1,))


def _mix(first: Array, second: Array) -> Array:
    hashes: Array = first * np.uint64(0x9E3779B97F4A7C15)
    hashes ^= hashes >> np.uint64(32)
    hashes += second
    hashes *= np.uint64(0xD6E8FEB86659FD93)
    return hashes


def _slots(hashes: Array) -> Array:
    return (hashes >> np.uint64(64 - _FILTER_BITS)).view(np.int64)


def _ramps(counts: Array) -> Array:
    """0 to count - 1 for each count, end to end."""
    ramps: Array = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return ramps
