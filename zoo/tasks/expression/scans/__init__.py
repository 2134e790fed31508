"""Registering a raw scan to the model's mesh. It runs before the graph, in NumPy and SciPy."""
