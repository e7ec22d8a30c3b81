"""Loaded into every Pal that the tests start: it may connect only to the loopback ports that its test owns."""

import os
import sys

PORTS = os.environ["TEST_OWN_PORTS"].split(",")
LOG = os.environ["TEST_TRESPASS_LOG"]


def guard(event, args):
    if event == "socket.connect" and isinstance(args[1], tuple):
        host, port = args[1][:2]
    elif event == "socket.getaddrinfo":
        host, port = args[:2]
    else:
        return
    own_socket_pair = sys._getframe(1).f_code.co_name.endswith("socketpair")  # How asyncio wakes itself on Windows.
    if not own_socket_pair and (host not in ("127.0.0.1", b"127.0.0.1") or str(port) not in PORTS):
        with open(LOG, "a") as log:
            log.write(f"{host}:{port}\n")
        raise ConnectionRefusedError(f"tests may not reach {host}:{port}")


sys.addaudithook(guard)
