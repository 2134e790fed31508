"""From two faces to a score, a threshold and a call."""
