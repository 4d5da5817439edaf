"""One module per command. Each imports heavy things inside its function, since `--help` loads them all."""
