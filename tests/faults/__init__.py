"""The soak and the fault campaign, which `python bootstrap.py soak` runs. docs/faults.md describes them."""
