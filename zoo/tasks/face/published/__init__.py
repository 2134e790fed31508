"""Embedders that others have published."""
