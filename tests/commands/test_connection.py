"""TLS, proxies and kept connections. Every address is a server of the test's own on loopback."""

import contextlib
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler

import pytest
import trustme

from support.model_server import Handler, ModelServer, Turn, call
from support.streams import openai_chat


class Chunked(Handler):
    """As hosted providers answer: HTTP/1.1 in chunks, with the connection left open."""

    protocol_version = "HTTP/1.1"

    def stream(self, content_type, chunks, turn):
        self.server.clients.append(self.client_address)
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write("".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in [*chunks, ""]).encode())
        self.close_connection = self.server.hangs_up


class Proxy(BaseHTTPRequestHandler):
    """Whatever is asked for, it tunnels to `upstream` or answers by itself."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.server.requests.append((self.path, self.headers["Proxy-Authorization"]))
        json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write("".join(openai_chat(Turn("proxied"), 1)).encode())

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_response(200 if self.server.upstream else 407)
        self.end_headers()
        if self.server.upstream:
            with socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream:
                threading.Thread(target=pump, args=(upstream, self.connection), daemon=True).start()
                pump(self.connection, upstream)


def pump(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@pytest.fixture
def secure(pal):
    """A model behind TLS, under a certificate authority that only `ca.pem` trusts."""
    authority, context, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ModelServer()
    authority.issue_cert("127.0.0.1", "models.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(pal.scratch / "ca.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.RequestHandlerClass, server.clients, server.hangs_up = Chunked, [], False
    pal.allow(server.port)
    pal.env |= {"PAL_CUSTOM_BASE_URL": f"https://127.0.0.1:{server.port}/v1", "PAL__MODELS__MAIN": "custom:mock"}
    with server:
        yield server


@pytest.fixture
def proxy(pal, server):
    server.RequestHandlerClass, server.upstream = Proxy, None
    pal.env |= {"PAL__MODELS__MAIN": "custom:mock", "ALL_PROXY": f"http://me:p%40ss@127.0.0.1:{server.port}"}
    return server


def test_a_private_authority_must_be_named(pal, secure):
    assert "SSL_CERT_FILE" in pal("ask", "hi", code=1).error
    assert not secure.requests
    assert pal("ask", "hi", SSL_CERT_FILE=str(pal.scratch / "ca.pem")).out == "ok\n"


@pytest.mark.parametrize(("hangs_up", "connections"), [(False, 1), (True, 2)])
def test_a_connection_is_kept_and_a_dropped_one_replaced_silently(pal, secure, hangs_up, connections):
    secure.hangs_up = hangs_up
    secure.will(call("read", path="stats.py"))

    result = pal("ask", "hi", SSL_CERT_FILE=str(pal.scratch / "ca.pem"))

    assert (len(secure.requests), len(set(secure.clients))) == (2, connections)
    assert "Try 2" not in result.err


def test_https_goes_through_a_tunnel_and_the_name_is_still_checked(pal, secure, proxy):
    pal.env |= {"SSL_CERT_FILE": str(pal.scratch / "ca.pem"), "PAL_CUSTOM_BASE_URL": "https://models.invalid/v1"}
    assert "the proxy answered 407" in pal("ask", "hi", code=1).error
    proxy.upstream = secure.port

    assert pal("ask", "hi").out == "ok\n"
    assert proxy.requests[-1] == ("models.invalid:443", "Basic bWU6cEBzcw==")
    assert "Proxy-Authorization" not in secure.requests[0].headers
    assert "not trusted" in pal("ask", "hi", code=1, PAL_CUSTOM_BASE_URL="https://other.invalid/v1").error


def test_plain_http_goes_to_the_proxy_with_its_whole_address(pal, proxy):
    pal.env["PAL_CUSTOM_BASE_URL"] = "http://models.invalid:81/v1"

    assert pal("ask", "hi").out == "proxied\n"
    assert proxy.requests[0][0] == "http://models.invalid:81/v1/chat/completions"
    assert "proxy is not" in pal("ask", "hi", code=2, ALL_PROXY=f"socks5://127.0.0.1:{proxy.port}").error
