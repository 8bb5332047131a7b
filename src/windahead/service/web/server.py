"""The socket that the service listens on, and the token that guards it."""

import asyncio
import os
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import uvicorn

from windahead.errors import InputError, typed
from windahead.progress import log
from windahead.service.service import Service
from windahead.service.web.app import application
from windahead.service.web.guard import TOKEN_SETTING, is_loopback

_SHORTEST_TOKEN = 16  # characters, so that it cannot be guessed
_SHUTDOWN_WAIT = 5  # seconds that open requests get to finish
_INTERRUPT_CHECK = 0.2  # seconds; a wait without a limit can sleep through an interrupt


def checked_token(token: str | None, host: str | None) -> str | None:
    """The given token or else the environment's, if there is one. `host` is None where nothing is to listen."""
    token = token or os.environ.get(TOKEN_SETTING)
    if not token:
        if host is not None and not is_loopback(host):
            message = f"To listen on '{host}', set a secret token in the environment as {TOKEN_SETTING}."
            raise InputError(message, argument=typed("host"), value=host)
        return None
    if len(token) < _SHORTEST_TOKEN or not token.isascii() or token != token.strip():
        raise InputError(f"The token must have at least {_SHORTEST_TOKEN} ASCII characters, with no space at its ends.")
    return token


@contextmanager
def listening(host: str, port: int) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        advice = f"Change {typed('host')} or {typed('port')}."
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. {advice}") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


def answer_requests(service: Service, listener: socket.socket, token: str | None) -> None:
    """Until the process is told to stop."""
    app = application(service, token)
    config = uvicorn.Config(app, log_config=None, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_WAIT)
    host, port, *_ = listener.getsockname()
    if _is_ipv6(host):
        host = f"[{host}]"
    log.info(f"The control room is at http://{host}:{port}/ and the routes at /docs.")
    server = uvicorn.Server(config)
    if _is_in_event_loop():
        _run_in_thread(server, listener)
    else:
        server.run([listener])


def _is_in_event_loop() -> bool:
    """True in a notebook, where uvicorn cannot start its own loop in the caller's thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run_in_thread(server: uvicorn.Server, listener: socket.socket) -> None:
    with ThreadPoolExecutor(max_workers=1) as thread:
        running = thread.submit(server.run, [listener])
        try:
            while not running.done():
                wait([running], timeout=_INTERRUPT_CHECK)
            running.result()
        finally:
            server.should_exit = True  # as after an interrupt


def _is_ipv6(host: str) -> bool:
    return ":" in host
