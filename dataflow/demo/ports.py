"""Free ports on loopback."""

import errno
import secrets
import socket

HOST = "127.0.0.1"

# Below the range that systems lend to outgoing connections, one of which could otherwise take
# the port of a server while it is restarting.
_PORTS = range(12_000, 32_000)


def free_port() -> int:
    """A port that nothing holds now. It is not reserved."""
    while True:
        port = secrets.choice(_PORTS)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return port
