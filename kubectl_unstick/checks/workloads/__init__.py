"""A pod that does not start, and a controller whose pods do not."""
