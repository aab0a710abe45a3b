"""The backend for `provider: recorded`, which plays a table or another tool's log as an arm."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from evenhand.config.extract import Extract, extractor
from evenhand.config.samples import Outputs
from evenhand.core.errors import InputError
from evenhand.core.hashing import sha256_file, sha256_json
from evenhand.core.records.calls import Completion, Identity, Request, Usage
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.results.by_input import input_columns
from evenhand.data.results.recording import Recording, Wanted
from evenhand.data.results.result_table import FullRow, ResultTable
from evenhand.data.samples.attachments import find
from evenhand.data.tables import TableRow, as_text
from evenhand.data.tables.fetch import local_path
from evenhand.models.backends.base import Backend, Call, Place
from evenhand.models.backends.logs import read_tool_log
from evenhand.models.backends.served import with_images
from evenhand.models.backends.watching import digest_of
from evenhand.models.wire.status import as_recorded

_KEY = "model.outputs"

_Name = tuple[str, str]
"""`sample_id` or `prompt`, and its value."""
_Played = tuple[Row, Path | None]


def recorded_files(source: Outputs | None, root: Path) -> Iterator[Path]:
    """Yield the local files of recorded outputs. A URL is pinned by its hash instead."""
    if source and source.path:
        table = local_path(source, root, key=_KEY)
        if _log_in(source, root):
            files = sorted(table.rglob("*")) if table.is_dir() else [table]
            yield from filter(Path.is_file, files)
            return
        yield table
        results = ResultTable(Wanted(source=source), root, _KEY)
        rows = results.draws(results.cells())
        yield from filter(None, (_image_in(row, table.parent) for row in rows))


def _log_in(source: Outputs, root: Path) -> Recording | None:
    local = source.model_copy(update={"path": str(local_path(source, root, key=_KEY)), "url": None})
    return None if source.columns else read_tool_log(Wanted(source=local))


def _image_in(row: TableRow, folder: Path) -> Path | None:
    if not (name := as_text(row.values.get("output_file"))):
        return None
    if (path := find(name, folder)) is None or not path.is_file():
        raise InputError(
            f"{row.where}: there is no file {excerpt(name, 200)} in {folder}. "
            "Give output_file from the table's folder."
        )
    return path


class RecordedBackend(Backend):
    """A row belongs to a sample by `sample_id` or, where it has none, by `prompt`."""

    def paths(self) -> Iterator[Path]:
        return recorded_files(self.model.outputs, self.workspace.root)

    def digests(self) -> dict[str, str]:
        played = list(map(sha256_file, self.paths()))
        return {"outputs": sha256_json(played)} if played else {}

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion:
        self._check_same_input(call.request)
        if (played := self._row_for(call.request)) is None:
            return Completion(status="error", reason=f"{_KEY} has no row for this sample")
        row, image = played
        played_as = as_recorded(row, needs_output=image is None)
        if isinstance(row, FullRow) and row.result and (calls := row.result.tool_calls):
            is_whole = (row.status or "ok").lower() == "ok" and not row.truncated
            if is_whole and played_as.status != "error":  # It may hold nothing but the calls.
                played_as = replace(played_as, status="ok", reason=None, tool_calls=calls)
        reply = replace(
            played_as,
            served_model=row.served_model or self._model_for_all,
            identity=self._identity,
            params=dict(row.params or {}),
            usage=Usage(row.input_tokens, row.output_tokens, row.thinking_tokens),
            called_at=row.called_at,
            latency_s=row.latency_s,
            attempts=row.attempts or 1,
            cost_usd=row.cost_usd,
        )
        if image is None:
            return reply
        return with_images(reply, (image.read_bytes(),), self.workspace.call_store())

    def _row_for(self, request: Request) -> _Played | None:
        if (name := ("sample_id", request.sample_id)) not in self._rows:
            name = ("prompt", self._question(request.messages[-1].content))
        # Several rows for one prompt go to its samples and their repeats in turn.
        askers = self._askers.setdefault(name, {})
        turn = askers.setdefault((request.sample_id, request.repeat), len(askers))
        rows = self._rows.get(name, [])
        return rows[turn] if turn < len(rows) else None

    def _check_same_input(self, request: Request) -> None:
        """A log numbers its samples itself, so an equal id may stand for another question."""
        logged = " ".join(self._logged_inputs.get(request.sample_id, "").split())
        sent = " ".join(self._question(request.messages[-1].content).split()) if logged else ""
        if sent not in logged and logged not in sent:
            raise InputError(
                f"{_KEY}: the log's sample {excerpt(request.sample_id)} asks {excerpt(logged)}, "
                f"and the study's asks {excerpt(sent)}. Give the samples the log's ids, or take "
                f"the question out of the prompt with {_KEY}.prompt_extract."
            )

    @cached_property
    def _model_for_all(self) -> str | None:
        """Where some rows name their model, a failed one that names none had no other."""
        named = any(row.served_model for rows in self._rows.values() for row, _ in rows)
        return None if named else self.model.id

    @cached_property
    def _log(self) -> Recording | None:
        return _log_in(self._source, self.workspace.root)

    @cached_property
    def _logged_samples(self) -> list[Sample]:
        samples = self._log.samples() if self._log and self._log.holds_inputs else ()
        return list({sample.sample_id: sample for sample in samples if sample.prompt}.values())

    @cached_property
    def _logged_inputs(self) -> dict[str, str]:
        return {sample.sample_id: sample.prompt or "" for sample in self._logged_samples}

    def _rows_of_log(self, log: Recording) -> dict[_Name, list[_Played]]:
        rows: dict[_Name, list[_Played]] = {}
        for row in sorted(log.rows(), key=lambda row: row.repeat):
            rows.setdefault(("sample_id", row.sample_id), []).append((row, None))
        for sample in self._logged_samples:
            # lm-evaluation-harness does not say which of a document's fields is the question.
            texts = (one for one in (sample.prompt, *sample.columns.values()) if type(one) is str)
            for asked in set(map(self._question, texts)):
                played = rows.get(("sample_id", sample.sample_id), [])
                rows.setdefault(("prompt", asked), []).extend(played)
        return rows

    @cached_property
    def _askers(self) -> dict[_Name, dict[tuple[str, int], int]]:
        return {}

    @cached_property
    def _rows(self) -> dict[_Name, list[_Played]]:
        if self._log:
            return self._rows_of_log(self._log)
        source, root = self._source, self.workspace.root
        table = ResultTable(Wanted(source=source), root, _KEY)
        folder = local_path(source, root).parent
        rows: dict[_Name, list[_Played]] = {}
        for cells in table.draws(table.cells()):
            values = cells.values
            column = "sample_id" if "sample_id" in values else "prompt"
            if column not in values and (inputs := input_columns(values)):
                values = values | {column: values[inputs[0]]}
            if (
                not values.keys() & {"output", "output_file", "error", "status"}
                or column not in values
            ):
                raise InputError(
                    f"{cells.where} needs `output`, and `sample_id` or `prompt`. It has "
                    f"{', '.join(values)}. Say which is which in {_KEY}.columns."
                )
            name = as_text(values[column])
            # A table that came by URL must not name this machine's files.
            image = _image_in(cells, folder) if source.path else None
            row = table.row(cells, sample_id=name or column)
            if image and not row.output:
                row.output = None
            played = rows.setdefault(
                (column, self._question(name) if column == "prompt" else name), []
            )
            if column == "sample_id":
                # As in `compare`, a row takes the place of an earlier one that it ran again.
                played[:] = [
                    one for one in played if not _replaces(row, one[0], "repeat" in values)
                ]
            played.append((row, image))
            played.sort(key=lambda one: one[0].repeat if column == "sample_id" else 0)
        return rows

    @cached_property
    def _source(self) -> Outputs:
        if self.model.outputs is None:
            raise InputError(f"The recorded model {self.model.id} names no file. Set {_KEY}.path.")
        return self.model.outputs

    @cached_property
    def _identity(self) -> Identity:
        path = local_path(self._source, self.workspace.root)
        if path.is_dir():
            return Identity(digest_of([path]))
        return Identity(self._source.sha256 or sha256_file(path))

    @cached_property
    def _extract(self) -> Extract:
        return extractor(self._source.prompt_extract, f"{_KEY}.prompt_extract")

    def _question(self, prompt: str) -> str:
        return self._extract(prompt) or prompt


def _replaces(later: Row, earlier: Row, numbered: bool) -> bool:
    """Rows with no `repeat` are further draws, unless the earlier one's call failed."""
    if numbered:
        return later.repeat == earlier.repeat
    return as_recorded(earlier).status in ("error", "timeout")
