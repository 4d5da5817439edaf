"""Where plug-ins import the protocol of a model extractor from."""
