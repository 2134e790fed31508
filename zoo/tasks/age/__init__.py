"""Age and age group of each face in a photo."""
