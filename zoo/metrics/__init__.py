"""Figures with intervals, evaluations and their plots."""
