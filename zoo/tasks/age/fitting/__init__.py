"""How the age networks learn."""
