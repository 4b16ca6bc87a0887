"""Fit JBeam models to measurements and optimize their designs."""
