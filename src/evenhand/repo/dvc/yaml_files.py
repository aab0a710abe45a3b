"""Has DVC write its YAML files whole or not at all, in time that is linear in the stages."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from evenhand.core.files import write_text

_parsed: dict[str, Any] = {}
"""By text."""
_dumped: dict[str, tuple[Any, str]] = {}
"""Each stage's entry in dvc.lock, and its text."""


@contextmanager
def careful_yaml() -> Iterator[None]:
    """Replace DVC's reading and writing of YAML for the length of the block.

    By itself DVC parses a text dozens of times, and all of dvc.lock again after each stage.
    """
    from dvc import dvcfile
    from dvc.utils import strictyaml
    from dvc.utils.serialize import _common, _yaml

    parse, dump, modify = _yaml.parse_yaml, _common._dump_data, dvcfile.modify_yaml

    def parsed(text: str, path: str) -> Any:
        if text not in _parsed:
            _parsed[text] = parse(text, path)
        return _parsed[text]

    def parse_once(text: str, path: str, typ: str = "safe") -> Any:
        return deepcopy(parsed(text, path)) if typ == "safe" else parse(text, path, typ)

    @contextmanager
    def modify_lock(path: str) -> Iterator[Any]:
        text = Path(path).read_text(encoding="utf-8") if Path(path).exists() else ""
        lock = {key: _shallow(one) for key, one in parsed(text, path).items()}
        yield lock
        del _parsed[text]
        write_text(Path(path), text := _lock_text(lock, _yaml.dumps_yaml))
        _parsed[text] = lock

    _yaml.parse_yaml = strictyaml.parse_yaml = parse_once
    _common._dump_data = _yaml._dump_data = _dump_whole
    dvcfile.modify_yaml = lambda path, fs=None: (
        modify_lock(path) if path.endswith("dvc.lock") else modify(path, fs)
    )
    try:
        yield
    finally:
        _yaml.parse_yaml = strictyaml.parse_yaml = parse
        _common._dump_data = _yaml._dump_data = dump
        dvcfile.modify_yaml = modify


def _shallow(value: Any) -> Any:
    return dict(value) if isinstance(value, dict) else value


def _lock_text(lock: dict[str, Any], dumps: Callable[[Any], str]) -> str:
    """As DVC writes it. DVC replaces a stage's entry, and never edits one."""
    if not (stages := lock.get("stages")):
        return dumps(lock)
    for name, stage in stages.items():
        if name not in _dumped or _dumped[name][0] is not stage:
            _dumped[name] = stage, dumps({"stages": {name: stage}}).partition("\n")[2]
    head = dumps({key: one for key, one in lock.items() if key != "stages"})
    return "".join([head, "stages:\n", *(_dumped[name][1] for name in stages)])


def _dump_whole(path: str, data: Any, dumper: Callable[..., object], fs: object = None) -> None:
    dumper(data, text := io.StringIO())
    write_text(Path(path), text.getvalue())
