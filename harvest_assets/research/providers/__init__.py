"""The built-in research providers. They register like any plug-in."""
