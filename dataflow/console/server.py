"""Serving the console."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from dataflow.console import app
from dataflow.console.access import Gate
from dataflow.console.settings import ConsoleSettings
from dataflow.errors import Fatal, Unavailable
from dataflow.store.connection import connect
from dataflow.telemetry import logs


def serve(host: str, port: int, say: Callable[[str], None]) -> None:
    """Blocks until a signal. Raises Fatal for a wrong setting, but sits out an outage."""
    settings = ConsoleSettings.load()
    logs.configure(settings.log_level)
    gate = Gate(settings)
    with suppress(Unavailable):
        connect(settings).close()

    # Forwarded headers are ignored, so that the peer that the gate sees is the real one.
    config = uvicorn.Config(
        app.create(settings, gate),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again at its end
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        say(f"Console: http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        if gate.made_token:
            say(f"Token: {gate.made_token}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise Fatal(
            f"Can't listen there: {error.strerror}. Try another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or replies wait 40 ms
    return listener
