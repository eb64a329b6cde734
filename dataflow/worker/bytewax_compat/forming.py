"""Watching the connections of a cluster that is still waiting for some of its processes.

Bytewax notices a dead connection only once it has them all. It then fails, and leaves a dead one
to whoever came last, so three processes could take turns at restarting for ever.
"""

import psutil

from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.state import state

# Far less than a restart takes, so that all have let go before the first is back.
_LOOK_SECONDS = 0.05

_Link = tuple[object, object]


def restart_if_a_peer_leaves(addresses: str) -> None:
    ports = {address.rpartition(":")[2] for address in addresses.split(";")}
    known: set[_Link] = set()
    while not state.flowing.wait(_LOOK_SECONDS):
        links = _links(ports)
        if known - links.keys():
            links |= _links(ports)  # Linux may skip a line of a list that changes as it is read
        open_now = {link for link, status in links.items() if status == psutil.CONN_ESTABLISHED}
        if known - open_now or psutil.CONN_CLOSE_WAIT in links.values():
            lifecycle.restart("a process left while the cluster was forming")
        known = open_now


def _links(ports: set[str]) -> dict[_Link, str]:
    """Each connection's status, by its two ends. Its descriptor changes when Bytewax copies it."""
    return {
        (link.laddr, link.raddr): link.status
        for link in psutil.Process().net_connections("tcp")
        if link.raddr and {str(link.laddr.port), str(link.raddr.port)} & ports
    }
