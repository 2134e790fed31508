"""A task's preprocessing and backbone under a head for the user's own labels."""
