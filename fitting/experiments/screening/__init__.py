"""Finds the bad samples of a log before a fit sees them. `stage.screen` runs every check."""
