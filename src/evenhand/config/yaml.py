"""Reads and writes YAML so that DVC, Hydra and evenhand all take a value the same way."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from evenhand.core.errors import InputError

Tree = dict[str, Any]
"""A config before it is validated."""


def read_yaml(path: Path) -> Tree:
    """Read a YAML 1.2 file, as DVC does: PyYAML would read the `1e-5` that DVC writes as text."""
    try:
        tree = YAML(typ="safe").load(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Run this in a study's folder.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {describe_yaml_error(error)}.") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path} must hold keys and values, one `key: value` to a line.")
    return tree


def describe_yaml_error(error: Exception) -> str:
    """Describe a YAML error without quoting its line, which may hold a key."""
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
    return f"line {mark.line + 1}: {problem}" if mark and problem else str(error)


def yaml_text(tree: Tree) -> str:
    """Return plain data as YAML text."""
    yaml = YAML()
    yaml.width = 10_000
    yaml.indent(sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.representer.add_representer(list, _represent_list)
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    yaml.dump(tree, text)
    return text.getvalue()


def _represent_list(out: Any, items: list[Any]) -> Any:
    short = all(not isinstance(item, dict) and len(str(item)) < 30 for item in items)
    return out.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)
