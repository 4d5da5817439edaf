"""Finds the agents' files, decides which may be read, archives them, and places them in projects."""
