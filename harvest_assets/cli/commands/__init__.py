"""The commands, by subject. Each imports heavy things inside its function, so that `--help` stays quick."""
