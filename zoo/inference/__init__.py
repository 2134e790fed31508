"""Running a graph on batches of inputs, and the answers that come back."""
