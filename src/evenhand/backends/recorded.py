"""The `recorded` provider: outputs that someone published, played as an arm."""

from collections.abc import Iterator
from pathlib import Path

from evenhand.backends.wire import with_images
from evenhand.config.extract import extractor
from evenhand.config.model import Model
from evenhand.config.samples import Outputs
from evenhand.errors import InputError
from evenhand.records.calls import Completion, Identity, Request
from evenhand.records.files import sha256_file
from evenhand.records.store import Store
from evenhand.samples.attachments import find
from evenhand.tables import TableRow, as_text, read_table
from evenhand.tables.fetch import local_path
from evenhand.terminal import excerpt

_KEY = "model.outputs"
_COLUMNS = ("sample_id", "prompt", "output", "output_file")


def recorded_files(source: Outputs | None, root: Path) -> Iterator[Path]:
    """The local table and the images that it names. A URL is pinned by its hash instead."""
    if source and source.path:
        yield (table := local_path(source, root, key=_KEY))
        rows = read_table(source, root, _COLUMNS, key=_KEY)
        yield from filter(None, (_image_in(row, table.parent) for row in rows))


def _image_in(row: TableRow, folder: Path) -> Path | None:
    if not (name := as_text(row.values.get("output_file"))):
        return None
    if (path := find(name, folder)) is None or not path.is_file():
        raise InputError(
            f"{row.where}: there is no file {excerpt(name, 200)} in {folder}. "
            "Give output_file from the table's folder."
        )
    return path


class RecordedBackend:
    """A row belongs to a sample by `sample_id` or, where it has none, by `prompt`."""

    def __init__(self, model: Model, root: Path, store: Store) -> None:
        if (source := model.outputs) is None:
            raise InputError(f"The recorded model {model.id} names no file. Set {_KEY}.path.")
        self._model, self._store = model, store
        self._extract = extractor(source.prompt_extract, f"{_KEY}.prompt_extract")
        self._identity = Identity(digest=source.sha256 or sha256_file(local_path(source, root)))
        self._outputs: dict[tuple[str, str], list[tuple[str, Path | None]]] = {}
        self._askers: dict[tuple[str, str], list[tuple[str, int]]] = {}
        folder = local_path(source, root).parent
        for row in read_table(source, root, _COLUMNS, key=_KEY):
            column = "sample_id" if "sample_id" in row.values else "prompt"
            if not row.values.keys() & {"output", "output_file"} or column not in row.values:
                raise InputError(
                    f"{row.where} needs `output`, and `sample_id` or `prompt`. It has "
                    f"{', '.join(row.values)}. Say which is which in {_KEY}.columns."
                )
            name = as_text(row.values[column]) or ""
            if column == "prompt":
                name = self._question(name)
            # A table that came by URL must not name this machine's files.
            image = _image_in(row, folder) if source.path else None
            cell = row.values.get("output")
            output = cell if isinstance(cell, str) and cell.strip() else as_text(cell)
            self._outputs.setdefault((column, name), []).append((output, image))

    def _question(self, prompt: str) -> str:
        return self._extract(prompt) or prompt

    async def ask(self, request: Request) -> Completion:
        by_id, by_prompt = (
            ("sample_id", request.sample_id),
            ("prompt", self._question(request.messages[-1].content)),
        )
        name = by_id if by_id in self._outputs else by_prompt
        # Several rows for one prompt go to its samples and their repeats in turn.
        askers, asker = self._askers.setdefault(name, []), (request.sample_id, request.repeat)
        if asker not in askers:
            askers.append(asker)
        outputs = self._outputs.get(name, [])[askers.index(asker) :]
        if not outputs:
            return Completion(status="error", reason=f"{_KEY} has no row for this sample")
        output, image = outputs[0]
        completion = Completion(
            status="ok" if output or image else "invalid_output",
            reason=None if output or image else "empty output",
            output=output,
            served_model=self._model.id,
            identity=self._identity,
        )
        return with_images(completion, (image.read_bytes(),), self._store) if image else completion
