"""Finds API keys, and keeps them out of every file and message."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from evenhand.config.model import Model
from evenhand.core.errors import InputError
from evenhand.core.workspace import original_of

PLACEHOLDER = "{api_key}"
"""Stands for the key in a base_url, a header or a body that has to hold it."""

# A shorter key is a dummy such as "EMPTY", and hiding it would mangle ordinary text.
_SHORTEST = 8
_SECRET_NAME = re.compile("(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SECRET_FIELD = re.compile(
    r"(?:api.?key|(?:access|secret|subscription|functions).key|token|secret|password|cookie"
    r"|auth(?:orization)?)$",
    re.IGNORECASE,
)
_KEEP_OUT = "Put the key in the environment or in .env, and name its variable in api_key_env."


def environment(root: Path) -> dict[str, str]:
    """Return the environment, over the nearest .env at or above `root` within its repo."""
    for folder in (root.resolve(), *root.resolve().parents):
        if (folder / ".env").is_file():
            from dotenv import dotenv_values

            try:
                found = dotenv_values(folder / ".env", encoding="utf-8-sig", interpolate=False)
            except UnicodeDecodeError:
                raise InputError(f"{folder / '.env'} is not UTF-8. Save it as UTF-8.") from None
            pairs = (*found.items(), *os.environ.items())
            return {name: value for name, value in pairs if value}
        if (folder / ".dvc").is_dir():
            return (
                dict(os.environ) if (first := original_of(folder)) == folder else environment(first)
            )
    return dict(os.environ)


def api_key(model: Model, root: Path) -> str | None:
    """Return a model's key from the environment or .env, or None where it needs none."""
    if (name := model.api_key_env) is None:
        return None
    if not (key := environment(root).get(name, "").strip()):
        raise InputError(
            f"The model {model.id} needs a key in {name}, which is not set. "
            f"Export it, or write {name}=... in a file named .env, which git ignores."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Copy the key again.")
    return key


def hide(data: bytes, keys: Iterable[str]) -> bytes:
    """Remove the keys from `data`, in any form in which a server may echo them."""
    for key in keys:
        if len(key) >= _SHORTEST:
            data = _echoes_of(key).sub(b"[key]", data)
    return data


@cache
def _echoes_of(key: str) -> re.Pattern[bytes]:
    """Each mark may be escaped as in JSON or in a URL, and encoders differ on which they escape."""

    def forms(char: str) -> str:
        escaped = rf"\\{{0,3}}{re.escape(char)}|(?i:(?:\\{{1,2}}u00|%){ord(char):02x})"
        return char if char.isalnum() else f"(?:{escaped})"

    return re.compile("".join(map(forms, key)).encode())


def _is_a_name(text: str) -> bool:
    """Some keys would pass for a variable's name, but for a long run of letters and digits."""
    runs = re.findall("[A-Za-z0-9]{16,}", text)
    random = any(re.search("[a-z]", run) and re.search("[0-9]", run) for run in runs)
    return bool(re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII)) and not random


def check_holds_no_key(model: Model, key: str) -> None:
    """Refuse a key that was typed into a model file, without repeating it.

    `key` is the config key, for the message.
    """
    if model.api_key_env and not _is_a_name(model.api_key_env):
        raise InputError(f"{key}.api_key_env is no variable's name. {_KEEP_OUT}")
    for url in [model.base_url] if isinstance(model.base_url, str) else model.base_url or ():
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError(f"{key}.base_url is no address. Write it like http://localhost:8080.")
        secrets = [parts.password or parts.username] + [
            value
            for name, value in parse_qsl(parts.query)
            if re.search("key|token|secret|pass|sig|auth|code", name, re.IGNORECASE)
        ]
        if any(secret and secret != PLACEHOLDER for secret in secrets):
            raise InputError(
                f"{key}.base_url holds a key, which would be written to params.yaml. {_KEEP_OUT} "
                f"Where the address itself must hold it, write {PLACEHOLDER} in its place."
            )
    for name, value in _named_texts(model):
        # A header of such a name holds nothing but a key. Elsewhere, a word may be a setting.
        is_key = name.startswith("headers.") or (
            len(value) >= _SHORTEST and re.search(r"\d", value)
        )
        stands_in = PLACEHOLDER in value or "{{" in value
        if is_key and _SECRET_FIELD.search(name) and not stands_in:
            raise InputError(
                f"{key}.{name} holds a key, which would be written to params.yaml. {_KEEP_OUT} "
                f"A function or a command reads that variable. In a header or a body, write "
                f"{PLACEHOLDER}."
            )


def _named_texts(model: Model) -> Iterator[tuple[str, str]]:
    """Each text that an application is given by name, with that name."""

    def inside(name: str, value: object) -> Iterator[tuple[str, str]]:
        if isinstance(value, str):
            yield name, value
        for inner, one in value.items() if isinstance(value, dict) else ():
            yield from inside(f"{name}.{inner}", one)

    for name in ("headers", "body", "options"):
        yield from inside(name, getattr(model, name))
    for word, following in pairwise((*model.command, "")):
        flag, equals, value = word.partition("=")
        if equals or flag.startswith("-"):
            yield f"command {flag}", value if equals else following


def known_keys(key_names: Iterable[str], root: Path) -> dict[str, str]:
    """Return the variables that are named as keys, and those that look like one."""
    named = set(key_names)
    return {
        name: value.strip()
        for name, value in environment(root).items()
        if len(value.strip()) >= _SHORTEST
        and (name in named or (_SECRET_NAME.search(name) and re.search(r"\d", value)))
    }


def check_no_key_in(text: str, key_names: Iterable[str], root: Path) -> None:
    """Refuse a composed config that holds the value of a secret variable."""
    for name, value in known_keys(key_names, root).items():
        if value in text:
            raise InputError(
                f"The config holds the value of {name}, which would be written to params.yaml. "
                f"Name the variable in api_key_env, and write {PLACEHOLDER} if base_url needs it."
            )
