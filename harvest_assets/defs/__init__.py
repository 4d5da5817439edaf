"""Assets, checks, sensors, schedules and resources: the only importer of Dagster."""
