"""Finds the values that best explain the data, and how far they can be trusted."""
