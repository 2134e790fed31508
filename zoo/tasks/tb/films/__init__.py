"""Chest films: their views, masks and records."""
