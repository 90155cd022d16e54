"""The code of reference programs. The task builder calls it, and baselines send its source to the sandbox."""
