"""How the face networks learn."""
