"""The pages, by subject. Each module lists its `ROUTES`."""
