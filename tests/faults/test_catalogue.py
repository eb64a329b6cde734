"""Each fault of the soak by itself, so that a failure names its cause."""

import pytest

from tests.faults import catalogue

# In a cluster these also have to get every process to agree.
ALSO_IN_A_CLUSTER = [
    catalogue.kill_mid_transaction,
    catalogue.kill_mid_rebuild,
    catalogue.sigterm_while_postgres_is_down,
    catalogue.postgres_restarts,
    catalogue.dlq_refuses_writes,
    catalogue.wipe_all_after_retention,
    catalogue.rebuild_command,
    catalogue.database_goes_back_in_time,
    catalogue.table_is_tampered_with,
    catalogue.partition_is_added,
    catalogue.frozen_writer_is_replaced,
]
CASES = [(fault, 1) for fault in catalogue.FAULTS] + [(fault, 2) for fault in ALSO_IN_A_CLUSTER]


@pytest.mark.parametrize(("fault", "processes"), CASES)
def test_rows_are_exact_throughout_and_nothing_is_lost(site, fault, processes):
    site.traffic.send(200)
    site.start(processes, drift_check_seconds=2)
    site.await_snapshot()

    fault(site)

    site.assert_exact()
