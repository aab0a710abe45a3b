"""Composes conf/ with Hydra."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evenhand.config.overrides import for_hydra, names_a_group, split
from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError, suggest

_TROUBLE = (HydraException, OmegaConfBaseException, ValueError, TypeError)


def compose(conf: Path, overrides: Sequence[str]) -> Tree:
    """Compose conf/ with these overrides, and return the config.

    All but `effective`, which is worked out from the rest.
    """
    if not (conf / "config.yaml").is_file():
        raise InputError(
            f"There is no {conf / 'config.yaml'} here. Go to a study's folder, "
            "or start one with `evenhand init DIR`."
        )
    typed = [for_hydra(override, conf) for override in overrides]
    try:
        with initialize_config_dir(str(conf.resolve()), version_base=None):
            return resolved(hydra_compose("config", typed))
    except InputError:
        raise
    except Exception as error:
        # Hydra lets each YAML library's own errors through, mostly without the file's name.
        for path in sorted(conf.rglob("*.yaml")):
            if re.search(rb"(?m)^[^#\s]", path.read_bytes()):
                read_yaml(path)
        raise _explained(error, conf) from None


def files_behind(conf: Path, overrides: Sequence[str] = (), name: str = "config") -> list[str]:
    """Name the files of conf/ that Hydra reads to compose a config, and the optional ones that
    it would read if they were there.
    """
    from hydra.core.global_hydra import GlobalHydra
    from hydra.types import RunMode

    typed = [for_hydra(override, conf) for override in overrides]
    GlobalHydra.instance().clear()
    with initialize_config_dir(str(conf.resolve()), version_base=None):
        found = (
            GlobalHydra.instance().config_loader().compute_defaults_list(name, typed, RunMode.RUN)
        )
    names = [one.config_path for one in found.defaults]
    names += [
        f"{group.partition('@')[0]}/{choice}"
        for group, choice in found.overrides.known_choices.items()
        if choice
    ]
    ours = (one for one in names if one and not one.startswith(("hydra/", "_")))
    return sorted({f"{one.removesuffix('.yaml')}.yaml" for one in ours})


def resolved(config: DictConfig) -> Tree:
    """Resolve a config's interpolations, and return it as plain data without `effective`."""
    rest = OmegaConf.masked_copy(config, [str(key) for key in config if key != "effective"])
    try:
        return cast(Tree, OmegaConf.to_container(rest, resolve=True, throw_on_missing=True))
    except _TROUBLE as error:
        raise _explained(error, Path("conf")) from None


def group_file(conf: Path, group: str, name: str) -> Tree:
    """Read conf/GROUP/NAME.yaml, with any defaults of its own."""
    from hydra.core.global_hydra import GlobalHydra

    names = sorted(path.stem for path in (conf / group).glob("*.yaml"))
    if name not in names:
        raise InputError(f"There is no {conf / group / name}.yaml. {suggest(name, names)}")
    read_yaml(conf / group / f"{name}.yaml")
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(conf.resolve()), version_base=None):
            return resolved(hydra_compose(f"{group}/{name}.yaml")[group])
    except _TROUBLE as error:
        raise _explained(error, conf) from None


def overridden(params: Tree, conf: Path, overrides: Sequence[str]) -> Tree:
    """Apply overrides to params that are already composed. A group's file is read from `conf`."""
    from hydra.core.override_parser.overrides_parser import OverridesParser

    config = OmegaConf.create(params)
    for override in overrides:
        try:
            value: Any = OverridesParser.create().parse_override(for_hydra(override, conf)).value()
            prefix, key, _ = split(override)
            if prefix == "~":
                value = None
            elif key == "arms" and isinstance(value, list):
                value = {name: _arm(params, conf, name) for name in map(str, value)}
            elif names_a_group(key, conf) and not isinstance(value, dict):
                group, _, place = key.partition("@")
                key, value = place or group, group_file(conf, group, str(value))
            OmegaConf.update(config, key, value, merge=False, force_add=True)
        except _TROUBLE as error:
            raise _explained(error, conf) from None
    return resolved(config)


def _arm(params: Tree, conf: Path, name: str) -> Any:
    return params["arms"][name] if name in params["arms"] else group_file(conf, "arms", name)[name]


def _explained(error: Exception, conf: Path) -> InputError:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        names = (path.stem for path in (conf / group).glob("*.yaml"))
        return InputError(f"There is no {conf / group / name}.yaml. {suggest(name, names)}")
    lines = [line.strip() for line in f"{error}\n{error.__cause__ or ''}".splitlines()]
    said = " ".join(line for line in lines if line and not line.startswith(("object_type", "See ")))
    return InputError(f"The config cannot be composed: {said}")
