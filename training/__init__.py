"""Scripts that train the shipped weights and reproduce the papers. Not installed."""
