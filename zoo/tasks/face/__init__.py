"""Face verification: are two photos of one person, and who is in a photo."""
