"""Fits a car's dampers and downforce to lap logs, with no study to write."""
