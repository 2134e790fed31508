"""Trains the three chest X-ray models. See `python -m training.tb --help`."""
