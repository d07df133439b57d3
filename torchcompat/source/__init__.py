"""Reading source without running it: for the probe rule, and for `check`. It imports nothing else of ours."""
