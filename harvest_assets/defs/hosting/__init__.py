"""Dagster's long-lived parts. A package, so that the code location does not pay for importing them."""
