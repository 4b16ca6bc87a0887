"""Fits a damper to dyno files, with no study to write."""
