"""The reader is what the other tests rest on, so it must notice what it is there to notice."""

from tests.faults.reader import Reader
from tests.support.events import created


def test_reader_notices_a_row_that_is_not_the_fold_and_a_paid_total_that_falls(deployment):
    database, deal = deployment.database, created(100)
    deployment.topics.send(deal, deal.paid())
    deployment.run()
    reader = Reader(database)
    reader.look()
    assert reader.wrong == {}

    database.execute("UPDATE rewards.agent_performance SET commission_paid_total = 0")
    newcomer = Reader(database)
    newcomer.look()
    assert "while the ledger had" in newcomer.wrong[deal.row]

    database.execute("DELETE FROM rewards.agent_performance_facts WHERE kind = 'Paid'")
    reader.look()
    assert reader.wrong == {deal.row: "paid fell from 100 to 0"}
