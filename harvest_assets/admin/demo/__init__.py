"""The bundled sample, and the store of its own in which the demo runs."""
