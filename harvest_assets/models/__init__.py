"""The models that Harvest runs or calls."""
