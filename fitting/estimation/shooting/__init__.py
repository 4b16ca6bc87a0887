"""Multiple shooting: fits a long or chaotic run in short windows."""
