"""The daily-partitioned stages. They read the archive and the lake, write the lake, and never open the ledger."""
