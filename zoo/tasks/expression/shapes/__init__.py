"""Shape files."""
