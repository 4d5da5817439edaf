"""Holds a project's instruction files against its history. Everything here returns data, and writes no file."""
