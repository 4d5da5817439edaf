"""The model extractors, and the one gateway through which they are called."""
