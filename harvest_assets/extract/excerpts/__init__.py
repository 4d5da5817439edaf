"""What a model is shown of a transcript, and how its answer becomes findings."""
