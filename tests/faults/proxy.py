"""The network between the workers and PostgreSQL, on loopback, with ways to make it fail."""

import socket
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

from dataflow.demo.ports import HOST


@dataclass
class Trap:
    """Silences the next connection that commits after sending `statement`."""

    statement: bytes
    commits: bool  # whether the server still gets the COMMIT, so that only its reply is lost
    sprung: bool = False


class Proxy:
    def __init__(self, server_port):
        self.server_port = server_port
        self.trap = None
        self.passing = Event()
        self.passing.set()
        self._refusing = False
        self._links = []
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _close(self._listener)
        self.cut()

    def cut(self):
        """Drops every connection, at both ends."""
        while self._links:
            self._links.pop().close()

    def cut_silenced(self):
        for link in self._links.copy():
            if link.silenced:
                link.close()

    @contextmanager
    def hanging(self):
        """Connections are accepted and stay open, but nothing gets through until the end."""
        self.passing.clear()
        try:
            yield
        finally:
            self.passing.set()

    @contextmanager
    def down(self):
        self._refusing = True
        self.cut()
        try:
            yield
        finally:
            self._refusing = False

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    link = _Link(self, client, socket.create_connection((HOST, self.server_port)))
                except OSError:
                    client.close()
                    continue
                self._links.append(link)  # First, so that `down` can't miss it.
                if self._refusing:
                    link.close()
                else:
                    link.start()


class _Link:
    """Once silenced it doesn't even pass on a hang-up, so the server's session lives on."""

    def __init__(self, proxy, client, server):
        self._proxy, self._client, self._server = proxy, client, server
        self._armed = None
        self.silenced = False

    def start(self):
        for ends in (self._client, self._server), (self._server, self._client):
            Thread(target=self._carry, args=ends, daemon=True).start()

    def close(self):
        _close(self._client)
        _close(self._server)

    def _carry(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                self._proxy.passing.wait()
                if self.silenced:
                    return
                if source is self._client and (trap := self._springs(data)):
                    self.silenced = True
                    if trap.commits:
                        target.sendall(data)
                    trap.sprung = True
                    return
                target.sendall(data)
        if not self.silenced:
            self._proxy.passing.wait()
            self.close()

    def _springs(self, data):
        trap = self._proxy.trap
        if trap and trap.statement in data:
            self._armed = trap
        if trap and trap is self._armed and data.endswith(b"COMMIT\0"):
            self._proxy.trap = None
            return trap
        return None


def _close(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)  # Unlike `close`, this wakes a thread that waits on it.
    end.close()
