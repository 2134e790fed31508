"""Enrolled people: storing their templates, and naming a probe. Knows no task."""
