"""Sensors' skeletons."""
