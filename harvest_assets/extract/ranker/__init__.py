"""The learned ranker: which sentence of a prompt is most like a lesson, and how surely it is one."""
