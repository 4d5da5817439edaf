"""One module per tab. Each lists its `ROUTES`."""
