"""Scores single documents so that their mean is lm-evaluation-harness's own figure.

Under the name of a perplexity, the harness logs a log-likelihood, which runs the other way.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from evenhand.core.errors import InputError
from evenhand.data.results.recording import as_score

_LIKELIHOODS = ("perplexity", "weighted_perplexity", "bits_per_byte")
_USUAL = {
    "perplexity": "perplexity",
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "bits_per_byte": "bits_per_byte",
    "brier_score": "brier_score",
}
_LOWER = {*_USUAL, "ter", "wer", "cer"}


@dataclass(frozen=True)
class HarnessMetric:
    name: str
    aggregation: str
    lower: bool

    @classmethod
    def of(cls, name: str, aggregation: object, higher: bool | None) -> "HarnessMetric":
        """Describe a metric, with the harness's defaults for what a log does not say."""
        how = aggregation if isinstance(aggregation, str) else _USUAL.get(name, "mean")
        return cls(name, how, name in _LOWER if higher is None else not higher)

    @property
    def is_converted(self) -> bool:
        return self.aggregation in _USUAL.values()

    @property
    def is_logarithm(self) -> bool:
        return self.aggregation.endswith("perplexity")

    @property
    def is_weighted(self) -> bool:
        return self.aggregation in _LIKELIHOODS[1:]

    def has_scores(self, value: object) -> bool:
        """Return whether the metric gives each document a score.

        F1 and BLEU log what goes into them, and exist only over all documents.
        """
        return self.is_converted or not isinstance(value, list | dict)

    def mean_weight(self, values: Iterable[tuple[str, Any]]) -> float:
        """Return the mean words or bytes in a document, by which a longer one counts for more."""
        weights = [self._pair(value, where)[1] for where, value in values]
        return sum(as_score(each, self.name) or 0 for each in weights) / len(weights) or 1.0

    def score(self, value: Any, where: str, mean_weight: float) -> float | None:
        """Convert one document's logged value to its score."""
        if value is None or not self.is_converted:
            return as_score(value, where)
        if self.aggregation == "brier_score":
            gold, chances = self._pair(value, where)
            return sum(
                ((as_score(chance, where) or 0) - (at == gold)) ** 2
                for at, chance in enumerate(chances if isinstance(chances, list) else [chances])
            )
        likelihood = as_score(self._pair(value, where)[0] if self.is_weighted else value, where)
        unit = math.log(2) if self.aggregation == "bits_per_byte" else 1
        return None if likelihood is None else -likelihood / mean_weight / unit

    def _pair(self, value: Any, where: str) -> tuple[Any, Any]:
        if not isinstance(value, list) or len(value) != 2:
            raise InputError(
                f"{where}: {self.name} is not the pair that the harness logs for it. Give the "
                "file as the tool wrote it, or choose another metric with --score."
            )
        return value[0], value[1]
