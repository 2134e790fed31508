"""How the chest X-ray networks learn."""
