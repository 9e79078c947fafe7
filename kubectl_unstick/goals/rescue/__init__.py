"""`ns --rescue`: a namespace that was deleted by mistake comes back, with its state."""
