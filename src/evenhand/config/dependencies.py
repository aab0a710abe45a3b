"""Reads the dependencies that a user has added to the stage `generate` in dvc.yaml."""

from functools import lru_cache
from pathlib import Path

from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError


def added_to_generate(root: Path, arm: str) -> list[str]:
    """Return the paths on which this arm's stage depends beside our own.

    `root` holds the study's dvc.yaml, and the paths start there.
    """
    if not (path := root / "dvc.yaml").is_file():
        return []
    return [_filled_in(one, root, arm) for one in _written(path.resolve(), path.read_bytes())]


@lru_cache(maxsize=1)
def _written(path: Path, _content: bytes) -> list[str]:
    stage = read_yaml(path).get("stages", {}).get("generate", {})
    ours = ("out/frozen/", "out/smoke/")
    return [str(one) for one in stage.get("do", {}).get("deps", ()) if not one.startswith(ours)]


def _filled_in(path: str, root: Path, arm: str) -> str:
    if "${" not in (path := path.replace("${item}", arm)):
        return path
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        return str(OmegaConf.create(read_yaml(root / "params.yaml") | {"_path": path})["_path"])
    except OmegaConfBaseException:
        raise InputError(
            f"dvc.yaml: the dependency {path} of `generate` names a value that params.yaml lacks. "
            "Write the path out."
        ) from None
