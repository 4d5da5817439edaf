"""Looking after a store: backup, doctor, forgetting, the daemon and the demo."""
