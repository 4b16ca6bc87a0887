"""Carries the uncertainty of the fit that a model came from into a design's gain."""
