"""One file for each way of being stuck. `registry.py` lists them."""
