"""Works out where a model's calls go."""

import ipaddress
import posixpath
from urllib.parse import urlsplit, urlunsplit

from evenhand.config.model import Model
from evenhand.core.errors import InputError
from evenhand.models.wire import provider_for


def base_urls(model: Model) -> tuple[str, ...]:
    """Return the model's server, or its replicas."""
    given = model.base_url or provider_for(model).base_url(model)
    if not given:
        raise InputError(f"The model {model.id} has no base_url. Give it in the model's file.")
    return tuple(url.rstrip("/") for url in ([given] if isinstance(given, str) else given))


def url_of(base_url: str, path: str) -> str:
    """Join a server's address and a path, keeping both their queries."""
    if not path:
        return base_url
    base, rest = urlsplit(base_url), urlsplit(path)
    joined = posixpath.normpath(f"/{base.path.strip('/')}/{rest.path}").replace("//", "/")
    query = "&".join(filter(None, (base.query, rest.query)))
    return urlunsplit((base.scheme, base.netloc, joined, query, ""))


def is_loopback(url: str) -> bool:
    """Return whether a URL leads to this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
