"""The HTTP connector: any address as `http`, or one service under a name that the user has set up."""

import contextlib
import os
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote, urlencode, urlsplit, urlunsplit

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from pal.base.errors import PalError
from pal.base.json_text import as_text, json_or
from pal.base.secrets import HELD_KEYS
from pal.base.settings import Connection, Settings
from pal.base.text import NotTextError, shorten
from pal.connectors.connector import Action, Call, Connector
from pal.connectors.fetching import Asked, fetch, place_of

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Request(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    url: str = ""  # For a named service, a path below its address.
    method: str = "GET"
    query: dict[str, Any] = {}
    headers: dict[str, Any] = {}
    body: Any = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 30


async def _send(method: str | None, request: Request, call: Call) -> dict[str, Any]:
    request = replace(request, method=method or request.method.upper())
    if request.method not in (*_METHODS, "HEAD"):
        raise PalError(f"{shorten(request.method, 20)} is no method. Use one of {', '.join(_METHODS)}.")
    headers = {name.lower(): as_text(value) for name, value in request.headers.items()}
    url, allowed, body = request.url, call.settings.runs.allowed_hosts, None
    if service := call.settings.connectors.get(call.name):
        url, allowed = _below(service.url, url), (*allowed, place_of(service.url))
        headers |= _credentials(service)
    if request.body is not None:
        is_text = isinstance(request.body, str)
        body = request.body.encode() if is_text else msgspec.json.encode(request.body)
        headers.setdefault("content-type", "text/plain; charset=utf-8" if is_text else "application/json")
    if request.method not in ("GET", "HEAD"):
        headers.setdefault("idempotency-key", call.key)
        body = body or b""
    asked = Asked(_with_query(url, request.query), request.method, headers, body, request.timeout_seconds)
    answer, text = (await fetch(asked, allowed)).succeeded(), None
    with contextlib.suppress(NotTextError):
        text = answer.text
    parsed = json_or(text, text) if text and "json" in answer.media_type else text
    return {"status": answer.status, "headers": answer.headers, "body": parsed}


def _below(base: str, given: str) -> str:
    """The service's key goes nowhere else."""
    base = base.rstrip("/")
    path = given[len(base) :] if given == base or given.startswith(f"{base}/") else given
    if "://" in path.partition("?")[0] or ".." in unquote(path.partition("?")[0]).split("/"):
        raise PalError(f"{shorten(given, 100)} is not a path below {base}.")
    return f"{base}/{path.lstrip('/')}" if path else base


def _with_query(url: str, query: dict[str, Any]) -> str:
    pairs = [(name, as_text(v)) for name, each in query.items() for v in (each if isinstance(each, list) else [each])]
    place_of(url)
    parts = urlsplit(url)
    return urlunsplit(parts._replace(query="&".join(filter(None, [parts.query, urlencode(pairs)]))))


def _credentials(service: Connection) -> dict[str, str]:
    if not service.key_variable:
        return {}
    HELD_KEYS.add(key := os.environ[service.key_variable].strip())
    return {service.header.lower(): f"Bearer {key}" if service.header.lower() == "authorization" else key}


def _lacks(name: str, settings: Settings) -> str:
    if (service := settings.connectors.get(name)) is None:
        return "" if name == "http" else f"Add connectors.{name} to your config, as {{url: ..., key_variable: ...}}."
    is_unset = service.key_variable and not os.environ.get(service.key_variable, "").strip()
    return f"Set {service.key_variable} where the worker runs." if is_unset else ""


HTTP = Connector(
    {
        "request": Action(
            "An HTTP request. A body that is not text goes as JSON.", Request, partial(_send, None), True
        ),
        **{each.lower(): Action(f"The same, as {each}.", Request, partial(_send, each), True) for each in _METHODS},
    },
    _lacks,
)
