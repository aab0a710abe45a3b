"""Reads Hydra overrides as people type them."""

import re
from collections.abc import Sequence
from pathlib import Path

from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError, suggest

_OVERRIDE = re.compile(r"(~|\+{0,2})([^=]+)(?:=(.*))?", re.DOTALL)
_STORED_REFERENCE = "\N{FULLWIDTH DOLLAR SIGN}{"
_OPTIONAL_GROUPS = ("secondary", "tasks")
_TEXT_KEYS = ("name", "question", "extract", "path", "url", "base_url", "pattern", "sheet")


def split(override: str) -> tuple[str, str, str | None]:
    """Split an override into its prefix, its key and its value."""
    parts = _OVERRIDE.fullmatch(override)
    if parts is None or (parts[3] is None and parts[1] != "~"):
        raise InputError(f'"{override}" is no override. Write it as KEY=VALUE, like model=ollama.')
    return parts[1], parts[2], parts[3]


def study_named_by(overrides: Sequence[str]) -> str | None:
    """Return the NAME of `+study=NAME`, if these overrides have one."""
    return [None, *(value for _, key, value in map(split, overrides) if key == "study")][-1]


def top_key(override: str) -> str:
    """Return the top-level key that an override sets something under."""
    return split(override)[1].partition(".")[0]


def as_stored(override: str) -> str:
    """Spell an override for params.yaml, where DVC would read a `${` as a reference of its own."""
    return override.replace("${", _STORED_REFERENCE)


def overrides_of(params: Tree) -> list[str]:
    """Return the overrides with which a home's params were composed, as they were typed."""
    stored = (params.get("effective") or {}).get("overrides", ())
    return [one.replace(_STORED_REFERENCE, "${") for one in stored]


def names_a_group(key: str, conf: Path) -> bool:
    """Return whether an override's key is a folder of conf/."""
    return "." not in key.partition("@")[0] and (conf / key.partition("@")[0]).is_dir()


def for_hydra(override: str, conf: Path) -> str:
    """Rewrite an override as Hydra needs it.

    Needs no `+` before a new key, since the schema refuses unknown ones, and no inner quotes.
    """
    prefix, key, value = split(override)
    if value is None:
        return override
    if names_a_group(key, conf) and not value.startswith("{"):
        if key in _OPTIONAL_GROUPS and prefix != "~":
            return _optional_group(key, value, conf)
        if not prefix and (key == "study" or "@" in key):
            prefix = "+"
        return f"{prefix}{key}={_quoted_words(value)}"
    return f"{prefix if prefix == '~' else '++'}{key}={_value(key, value)}"


def _optional_group(group: str, value: str, conf: Path) -> str:
    """Hydra wants a `+` just where the defaults lack it, and passes over an optional one's typo."""
    defaults = read_yaml(conf / "config.yaml").get("defaults", ())
    listed = any(key.endswith(group) for one in defaults if isinstance(one, dict) for key in one)
    names = [path.stem for path in (conf / group).glob("*.yaml")]
    chosen = [] if value == "null" else re.findall(r"[^\s\[\],'\"]+", value)
    for name in chosen:
        if not (conf / group / f"{name.removesuffix('.yaml')}.yaml").is_file():
            raise InputError(f"There is no {conf / group / name}.yaml. {suggest(name, names)}")
    return f"{'' if listed else '+'}{group}=[{','.join(map(_quoted, chosen))}]"


def _value(key: str, value: str) -> str:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    if value == "null" or (len(value) > 1 and value[0] == value[-1] and value[0] in "'\""):
        return value
    if key.rpartition(".")[2] in _TEXT_KEYS and not (key.endswith("base_url") and "[" in value[:1]):
        return _quoted(value)
    for form in (value, _quoted_words(value)):
        try:
            if not OverridesParser.create().parse_override(f"key={form}").is_sweep_override():
                return form
        except HydraException:
            continue
    if value.startswith(("[", "{")):
        raise InputError(f"The value of {key} is no list or mapping. Write it like ['a','b c'].")
    return _quoted(value)


def _quoted_words(value: str) -> str:
    """Hydra's grammar takes letters outside ASCII only inside quotes."""
    return re.sub(
        r"""'[^']*'|"[^"]*"|[^\[\]{},:'"]+""",
        lambda word: (
            word[0] if word[0].isascii() or word[0][0] in "'\"" else _quoted(word[0].strip())
        ),
        value,
    )


def _quoted(text: str) -> str:
    """In Hydra's quotes, a backslash is doubled only where it stands before a quote."""
    return "'" + re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + m[2].replace("'", "\\'"), text) + "'"
