"""Grouping the faces of unlabelled photos by person."""
