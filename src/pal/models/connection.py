"""HTTP/1.1 over asyncio, by h11. A full client library takes as long to import as Pal takes to find the code."""

import asyncio
import base64
import contextlib
import ipaddress
import os
import ssl
from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from urllib.parse import SplitResult, quote, unquote, urlsplit

import h11
from msgspec import Struct

from pal.base.errors import UsageError

_CONNECT_SECONDS = 15
_READ_BYTES = 1 << 16
_PROXY_AUTH = "Proxy-Authorization"


class ConnectError(Exception):
    """The server was never reached."""


class BrokenError(Exception):
    """It hung up, or stopped speaking HTTP."""


class Response(Struct, frozen=True):
    status: int
    headers: dict[str, str]  # In lower case.
    body: AsyncIterator[bytes]


class Client:
    """For one server. A connection is kept for the next request, which saves a TLS handshake in every round."""

    def __init__(self, base_url: str, headers: dict[str, str], timeout: float, address: str | None = None) -> None:
        """Silence for `timeout` seconds raises TimeoutError. With an `address`, the host's name is not looked up."""
        self._address = address
        self._url = urlsplit(base_url)
        self._headers = headers | _credentials(self._url, "Authorization")
        self._timeout = timeout
        self._idle: list[_Link] = []

    @property
    def is_loopback(self) -> bool:
        host = self._url.hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextlib.asynccontextmanager
    async def request(self, method: str, path: str, body: bytes | None) -> AsyncIterator[Response]:
        link, head = await self._send(method, path, body)
        try:
            headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
            yield Response(head.status_code, headers, link.body())
        finally:
            if link.is_reusable():
                self._idle.append(link)
            else:
                link.close()

    async def _send(self, method: str, path: str, body: bytes | None) -> tuple["_Link", h11.Response]:
        url, headers = self._url, self._headers | ({} if body is None else {"Content-Length": str(len(body))})
        whole = f"{url.path}/{path.lstrip('/')}" if path else url.path or "/"
        target = quote(f"{whole}{url.query and '?'}{url.query}", safe="/%?&=:@+,;")
        if self._proxy and url.scheme == "http":
            target, headers = f"http://{_authority(url)}{target}", headers | _credentials(self._proxy, _PROXY_AUTH)
        request = h11.Request(method=method, target=target, headers=[("Host", _authority(url)), *headers.items()])
        while self._idle:
            with contextlib.suppress(BrokenError):  # Servers drop idle connections as they please.
                link = self._idle.pop()
                return link, await link.ask(request, body)
        link = await self._connect()
        return link, await link.ask(request, body)

    async def _connect(self) -> "_Link":
        url, first = self._url, self._proxy or self._url
        try:
            async with asyncio.timeout(min(self._timeout, _CONNECT_SECONDS)):
                tls = self._tls if first.scheme == "https" else None
                host = first.hostname if self._proxy else self._address or first.hostname
                streams = await asyncio.open_connection(
                    host,
                    _port(first),
                    ssl=tls,
                    server_hostname=tls and first.hostname,
                    happy_eyeballs_delay=None if self._address else 0.25,
                )
                if self._proxy and url.scheme == "https":
                    await self._tunnel(self._proxy, *streams)
        except (OSError, BrokenError, UnicodeError) as error:
            raise ConnectError(str(error) or "timed out") from error
        return _Link(*streams, self._timeout)

    async def _tunnel(self, proxy: SplitResult, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        target = _authority(self._url) + ("" if self._url.port else ":443")
        headers = [("Host", target), *_credentials(proxy, _PROXY_AUTH).items()]
        link = _Link(reader, writer, self._timeout)
        answer = await link.ask(h11.Request(method="CONNECT", target=target, headers=headers), None)
        if answer.status_code != 200:
            link.close()
            raise BrokenError(f"the proxy answered {answer.status_code}")
        await writer.start_tls(self._tls, server_hostname=self._url.hostname)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
            return ssl.create_default_context()
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    @cached_property
    def _proxy(self) -> SplitResult | None:
        if self.is_loopback:  # A proxy cannot reach this machine's own servers.
            return None
        from urllib.request import getproxies, proxy_bypass

        proxies = getproxies()
        address = proxies.get(self._url.scheme) or proxies.get("all")
        if not address or proxy_bypass(_authority(self._url)):
            return None
        with contextlib.suppress(ValueError):
            proxy = urlsplit(address if "://" in address else f"http://{address}")
            if proxy.scheme in ("http", "https") and proxy.hostname and _port(proxy):
                return proxy
        raise UsageError("The proxy is not an http:// or https:// address. Correct HTTPS_PROXY, or unset ALL_PROXY.")


class _Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, timeout: float) -> None:
        self._reader, self._writer, self._timeout = reader, writer, timeout
        self._protocol = h11.Connection(h11.CLIENT)

    async def ask(self, request: h11.Request, body: bytes | None) -> h11.Response:
        try:
            events = (request, *([h11.Data(body)] if body else []), h11.EndOfMessage())
            self._writer.write(b"".join(self._protocol.send(event) or b"" for event in events))
            while not isinstance(answer := await self._next(), h11.Response):
                if not isinstance(answer, h11.InformationalResponse):
                    raise BrokenError("it hung up")
        except BaseException:
            self.close()
            raise
        return answer

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next(), h11.Data):
            yield bytes(event.data)

    def is_reusable(self) -> bool:
        """A reader stops at a stream's last word, and the end of the message has usually arrived with that."""
        with contextlib.suppress(h11.ProtocolError):
            while self._protocol.their_state is h11.SEND_BODY and self._protocol.next_event() is not h11.NEED_DATA:
                pass
            self._protocol.start_next_cycle()
            return True
        return False

    def close(self) -> None:
        self._writer.transport.abort()

    async def _next(self) -> object:
        with _as_broken():
            while (event := self._protocol.next_event()) is h11.NEED_DATA:
                async with asyncio.timeout(self._timeout):
                    self._protocol.receive_data(await self._reader.read(_READ_BYTES))
        return event


@contextlib.contextmanager
def _as_broken() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise
    except (OSError, h11.ProtocolError) as error:
        raise BrokenError(str(error)) from error


def _port(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _authority(url: SplitResult) -> str:
    authority = url.netloc.rpartition("@")[2]
    return authority if authority.isascii() else authority.encode("idna").decode()


def _credentials(url: SplitResult, header: str) -> dict[str, str]:
    pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return {header: f"Basic {base64.b64encode(pair.encode()).decode()}"} if url.username else {}
