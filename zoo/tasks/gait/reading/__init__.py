"""How a walk is found in a table or an array."""
