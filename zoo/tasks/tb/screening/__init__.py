"""From a network's scores to a call, and its evidence."""
