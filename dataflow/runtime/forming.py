"""Watching the connections of a cluster that is still waiting for some of its processes.

Bytewax notices a dead connection only once it has them all. It then fails, and leaves a dead one
to whoever came last, so three processes could take turns at restarting for ever.
"""

from threading import Event

import psutil

from dataflow.lifecycle import lifecycle

# Far less than a restart takes, so that all have let go before the first is back.
_LOOK_SECONDS = 0.05


def restart_if_a_peer_leaves(addresses: str, formed: Event) -> None:
    ports = {address.rpartition(":")[2] for address in addresses.split(";")}
    process, known = psutil.Process(), set[int]()
    while not formed.wait(_LOOK_SECONDS):
        statuses = {
            link.fd: link.status
            for link in process.net_connections("tcp")
            if link.raddr and {str(link.laddr.port), str(link.raddr.port)} & ports
        }
        open_now = {fd for fd, status in statuses.items() if status == psutil.CONN_ESTABLISHED}
        if known - open_now or psutil.CONN_CLOSE_WAIT in statuses.values():
            lifecycle.restart("a process left while the cluster was forming")
        known = open_now
