"""Days on Celery workers. A package, so that nothing imports it without the `cluster` extra."""
