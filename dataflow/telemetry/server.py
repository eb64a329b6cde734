"""The HTTP port: `/metrics`, `/healthz` and `/readyz`."""

import socket
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from threading import Thread
from typing import Protocol

from prometheus_client import MetricsHandler

from dataflow.errors import Fatal
from dataflow.settings import Settings
from dataflow.telemetry.logs import log

# Shorter waits are ordinary backpressure.
_OUTAGE_SECONDS = 2


class Observed(Protocol):
    """What telemetry may know of a process."""

    peer_waits_for: str | None

    @property
    def phase(self) -> str: ...

    def waits_for(self, longer_than: float) -> list[str]: ...

    def stalled(self, seconds: float) -> bool: ...


def serve(settings: Settings, process: Observed) -> None:
    if settings.metrics_address == "off":
        return

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:  # noqa: N802
            path = self.path.partition("?")[0]
            stall = "stalled" if process.stalled(settings.stall_seconds) else None
            if path == "/metrics":
                super().do_GET()
            elif path == "/healthz":
                self._verdict(stall)
            elif path == "/readyz":
                self._verdict(stall or _why_not_ready(process))
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _verdict(self, problem: str | None) -> None:
            self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{problem or 'ok'}\n".encode())

    host, _, port = settings.metrics_address.rpartition(":")

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            """A client that hangs up is no news."""

    try:
        server = Server((host.strip("[]"), int(port)), Handler)
    except OSError as error:
        problem = (
            f"REWARDS_METRICS_ADDRESS: can't listen on {settings.metrics_address} "
            f"({error.strerror}); choose another address, or off"
        )
        if "metrics_address" in settings.model_fields_set:
            raise Fatal(problem) from None
        # Several processes on one host share the default.
        log.warning("metrics-off", message=problem)
        return
    Thread(target=server.serve_forever, name="metrics", daemon=True).start()


def _why_not_ready(process: Observed) -> str | None:
    if outage := ", ".join(process.waits_for(_OUTAGE_SECONDS)) or process.peer_waits_for:
        return f"waiting for {outage}"
    return None if process.phase == "live" else process.phase
