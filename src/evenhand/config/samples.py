"""Defines the keys that say where samples come from, and how they are prepared."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evenhand.config.base import ConfigSection


class Source(ConfigSection):
    """A table: a file, a folder of files, or a URL with its hash."""

    path: str | None = None
    """A file or a folder."""
    url: str | None = None
    """A published file, in place of `path`."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """That file's hash, which `url` needs."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Our name for a column, and the file's name or dotted path for it."""
    rows: str | None = None
    """The dotted path of the list of rows in a JSON file."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """Of a file that is not UTF-8 or UTF-16."""


class Outputs(Source):
    """A table of recorded outputs."""

    prompt_extract: str | None = None
    """Takes the question out of the recorded prompt and the sample's, to match them."""


class Preprocess(ConfigSection):
    """Done once to every image, at freeze."""

    max_side: int | None = Field(default=None, gt=0)
    """A larger image is scaled down to this, and keeps its shape."""
    size: str | None = Field(default=None, pattern=r"^[1-9]\d*x[1-9]\d*$")
    """Every image is stretched to exactly this."""
    format: Literal["png", "jpeg", "webp"] = "png"
    """What the frozen images are saved as."""

    @model_validator(mode="after")
    def _one_way_to_resize(self) -> Self:
        if self.max_side and self.size:
            raise ValueError("max_side and size are both set. Set one of them to null.")
        return self


class Samples(Source):
    hub: str | None = Field(default=None, pattern=r"^[\w.-]+(/[\w.-]+)?$")
    """A data set on the Hugging Face hub, as OWNER/NAME, in place of `path`."""
    revision: str | None = None
    """Its commit. A branch is resolved once, and written down in ledger/hub.json."""
    subset: str | None = None
    """Its subset, where it has several."""
    split: str | None = None
    """Its split, where it has several."""
    choices: str | tuple[str, ...] | None = None
    """For multiple choice: a column that lists the options, or a column for each."""
    reference_is: Literal["letter", "text", "index_from_0", "index_from_1"] | None = None
    """How the reference names a choice, where the table does not show that."""
    extract: str | None = None
    """A regex. The reference is the first group of its last match."""
    limit: int | None = Field(default=None, gt=0)
    """Draw this many. A higher limit keeps the earlier draw."""
    seed: int = 0
    """Of the draw that `limit` makes."""
    base_dir: str | None = None
    """What the `file` column is relative to, if not the table's own folder."""
    cluster: str | None = None
    """The column that groups samples which are not independent."""
    training_data: tuple[str, ...] = ()
    """Files and folders to search for copies of the samples."""
    preprocess: Preprocess = Preprocess()
    store: Literal["git", "dvc"] = "git"
    """`dvc` puts the samples and their files under DVC, unless git tracks them."""
    source: str | None = None
    """Where the samples come from, for the report."""
    leakage: str | None = None
    """Whether a model may have seen them, for the report."""
