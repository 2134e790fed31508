"""Naming people through a video."""
