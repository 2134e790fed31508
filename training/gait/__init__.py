"""Trains and measures the gait models."""
