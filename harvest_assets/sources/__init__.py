"""One reader per agent, behind one protocol."""
