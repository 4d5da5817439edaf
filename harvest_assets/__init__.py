"""Harvest: lessons with evidence, from coding-agent transcripts."""

import os

# Read when numpy loads. The judge's matrices are small, and on a busy machine OpenBLAS's threads spend
# minutes waiting for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
