"""Where items come from: the ledger, Kafka, and the clock."""
