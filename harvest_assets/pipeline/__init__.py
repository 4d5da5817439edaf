"""The steps of a run as plain functions: intake, the daily stages, pending work and publication."""
