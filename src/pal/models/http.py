"""HTTP to a model server, with every failure turned into its cause and its fix."""

import contextlib
import json
import re
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, TypeVar

import msgspec

from pal import __version__
from pal.base.errors import PalError, did_you_mean
from pal.base.files import MEGABYTE
from pal.base.text import shorten, valid_unicode
from pal.models.connection import BrokenError, Client, ConnectError, Response
from pal.models.providers import PROVIDERS, Endpoint
from pal.models.wire import NoToolCallingError, TransientError

T = TypeVar("T")
MAX_RESPONSE_BYTES = 64 * MEGABYTE
_NO_TOOLS = re.compile(
    r"not support (tools|function)|tool (use|calling) is not supported|support tool use"
    r"|tool choice requires|tools param requires",
    re.I,
)
_TOO_LONG = re.compile(r"context[ _](length|window|size)|prompt is too long|too many tokens", re.I)
_NO_QUOTA = re.compile(r"insufficient[ _](quota|balance|credits)|credit balance", re.I)


class Http:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint = endpoint
        self._who = f"{endpoint.name} at {re.sub(r'(?<=//)[^/]*@|[?].*', '', endpoint.url)}"
        self._timeout = timeout
        headers = {"User-Agent": f"pal/{__version__}", "Content-Type": "application/json", "Accept": "*/*"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        self._client = Client(endpoint.url, headers | {"Accept-Encoding": "identity"}, timeout)

    async def aclose(self) -> None:
        self._client.close()

    async def fetch(self, path: str, shape: type[T], body: dict[str, Any] | None = None) -> T:
        """GET, or POST where there is a body."""
        async with self._open(path, body) as response:
            return self.parse(b"".join([chunk async for chunk in self._bounded(response)]), shape)

    async def lines(self, path: str, body: dict[str, Any]) -> AsyncGenerator[bytes, None]:
        """A streamed response, split at LF alone: JSON strings may hold other line separators."""
        async with self._open(path, body) as response:
            partial = bytearray()
            async for chunk in self._bounded(response):
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    yield bytes(partial + end).strip()
                    partial.clear()
                partial += rest
            if partial:
                yield bytes(partial).strip()

    def parse(self, data: bytes, shape: type[T]) -> T:
        try:
            try:
                return msgspec.json.decode(data, type=shape, strict=False)
            except (msgspec.DecodeError, UnicodeError):  # Some servers cut a character in two between chunks.
                mended = json.dumps(json.loads(data.decode(errors="replace")), ensure_ascii=False)
                return msgspec.json.decode(valid_unicode(mended), type=shape, strict=False)
        except (ValueError, RecursionError) as error:
            raise TransientError(f"{self._who} sent something unreadable: {self._quote(data)}.") from error

    def stream_error(self, error: object) -> PalError:
        """For an error that arrives inside a successful response."""
        code = error.get("code") if isinstance(error, dict) else None
        return self._refusal(code if isinstance(code, int) else 500, msgspec.json.encode({"error": error}), None, "")

    def broke_off(self) -> TransientError:
        return TransientError(f"{self._who} stopped in the middle of its reply.")

    def not_an_api(self, data: bytes) -> PalError:
        return PalError(f"{self._who} did not answer like a model server: {self._quote(data)}. {self._check_address()}")

    @contextlib.asynccontextmanager
    async def _open(self, path: str, body: dict[str, Any] | None) -> AsyncIterator[Response]:
        method, content = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        try:
            async with self._client.request(method, path, content) as response:
                if not 200 <= response.status < 300:
                    detail = b"".join([chunk async for chunk in self._bounded(response)])
                    wait = _retry_after(response.headers.get("retry-after"))
                    raise self._refusal(response.status, detail, wait, (body or {}).get("model", ""))
                yield response
        except ConnectError as error:
            raise self._unreachable(error) from error
        except TimeoutError as error:
            raise TransientError(f"{self._who} sent nothing for {self._timeout:g} s (models.timeout).") from error
        except BrokenError as error:
            raise self.broke_off() from error

    async def _bounded(self, response: Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.body:
            size += len(chunk)
            if size > MAX_RESPONSE_BYTES:
                raise PalError(
                    f"{self._who} sent over {MAX_RESPONSE_BYTES // MEGABYTE} MB in one reply. Try another model."
                )
            yield chunk

    def _check_address(self) -> str:
        name = self.endpoint.name
        setting = {"custom": "PAL_CUSTOM_BASE_URL (it usually ends in /v1)", "ollama": "OLLAMA_HOST"}
        return f"Check {setting.get(name, f'endpoints.{name}')}."

    def _unreachable(self, error: Exception) -> PalError:
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            return PalError(f"The certificate of {self._who} is not trusted. Set SSL_CERT_FILE to your CA's file.")
        if not self._client.is_loopback:
            return PalError(f"Cannot reach {self._who}: {error}. Check your network and proxy.")
        start = "Start it with `ollama serve`." if self.endpoint.name == "ollama" else "Start the server."
        return PalError(f"Nothing is listening for {self._who}. {start} {self._check_address()}")

    def _refusal(self, status: int, body: bytes, wait: float | None, model: str) -> PalError:
        said, whole = self._quote(body), body[:4000].decode(errors="replace")
        answered = f"{self._who} answered {status}: {said}."
        if status in (401, 403):
            variable = next(iter(self.endpoint.provider.key_variables), "its access settings")
            return PalError(f"{self._who} refused the key ({status}): {said}. Check {variable}.")
        if status == 402 or _NO_QUOTA.search(whole):
            return PalError(f"{answered} The quota is spent: add credit, or choose another --model.")
        if _NO_TOOLS.search(whole):
            return NoToolCallingError(f"{answered} Set models.dialect to text.")
        if status != 429 and _TOO_LONG.search(whole):
            return PalError(f"{answered} It does not fit the model's window: attach less, or start a new conversation.")
        if status in (408, 409, 429) or status >= 500:
            return TransientError(answered, wait)
        if model and "model" in said.lower():
            return PalError(f"{answered} {self._model_fix(model)}")
        return PalError(f"{answered} {self._check_address()}" if status < 400 or status in (404, 405) else answered)

    def _model_fix(self, model: str) -> str:
        if self.endpoint.name != "ollama":
            return f"Check the model name {model}."
        prefix = model.partition(":")[0]
        misspelt = did_you_mean(prefix + ":", [f"{name}:" for name in PROVIDERS]) if ":" in model else ""
        return f"Download it with `ollama pull {model}`, or name its provider, as in openai:NAME.{misspelt}"

    def _quote(self, body: bytes) -> str:
        """The server's own words, on one line and without our key."""
        said: Any = body[:100_000].decode(errors="replace")
        with contextlib.suppress(ValueError, RecursionError):
            said = json.loads(said)
        said = said[0] if said and isinstance(said, list) else said
        for name in ("error", "message", "detail"):
            said = said.get(name, said) if isinstance(said, dict) else said
        text = str(said).replace(self.endpoint.key, "[key]") if self.endpoint.key else str(said)
        return valid_unicode(shorten(text, 300)).rstrip(".") or "no reason given"


def _retry_after(header: str | None) -> float | None:
    if header and re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    import email.utils

    with contextlib.suppress(ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(header or "").timestamp() - time.time())
    return None
