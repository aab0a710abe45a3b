"""Defines the keys for worked examples that are drawn from a training table."""

from typing import Any

from pydantic import Field

from evenhand.config.base import ConfigSection
from evenhand.config.samples import Samples

PLACE = ("path", "url", "sha256", "hub", "revision", "subset", "split")
"""The keys that say where a table is."""
_LAYOUT = ("columns", "rows", "sheet", "encoding", "base_dir")
_AS_THE_SAMPLES = ("columns", "choices", "reference_is", "extract", "last_turn", "preprocess")


class Shots(ConfigSection):
    path: str | None = None
    """The training table. It is read with the samples' `columns`, `choices` and `extract`."""
    url: str | None = None
    """A published file, in place of `path`."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """That file's hash, which `url` needs."""
    split: str | None = None
    """In place of `path`: another split of the samples' data set on the hub."""
    where: dict[str, Any] | None = None
    """Only the rows with these values, such as {split: train}."""
    k: int = Field(default=5, ge=0, le=10_000)
    """How many examples each sample gets. A larger number keeps the smaller draw."""
    seed: int = 0
    """Of the draw."""
    worked: bool = False
    """Show each example's whole answer, and not only what `samples.extract` takes out of it."""
    columns: dict[str, str] | None = None
    """Where the table's columns have other names than the samples' do."""
    rows: str | None = None
    """The dotted path of the list of rows in a JSON file."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """Of a file that is not UTF-8 or UTF-16."""
    base_dir: str | None = None
    """What the `file` column is relative to, if not the table's own folder."""

    @property
    def names_a_table(self) -> bool:
        return bool(self.path or self.url or self.split)

    def table(self, samples: Samples) -> Samples:
        """Return the training table, to be read as these samples are."""
        keys: list[str] = [*_AS_THE_SAMPLES, "store"]
        if self.split:
            keys += ["hub", "revision", "subset"]
        elif _suffix(self.path or self.url) == _suffix(samples.path or samples.url):
            keys += _LAYOUT
        taken = {key: value for key, value in samples if key in keys}
        own: dict[str, Any] = self.model_dump(
            include={*PLACE, *_LAYOUT, "where"}, exclude_none=True
        )
        return Samples.model_validate(taken | own | ({"extract": None} if self.worked else {}))


def _suffix(name: str | None) -> str:
    return (name or "").rpartition(".")[2].lower()
