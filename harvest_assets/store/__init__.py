"""What Harvest keeps: table schemas, settings, redaction, archive, lake, ledger and lineage."""
