"""Splitting data, the training loop and fine-tuning. Knows no task."""
