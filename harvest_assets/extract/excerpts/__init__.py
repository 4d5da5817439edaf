"""What a model is shown of a transcript, and how its answer becomes findings."""

EXTRACTION = "extraction"  # The purpose of those calls.
