"""Has a model read the projects: plans packets, hands them out, and turns the answers into candidates."""
