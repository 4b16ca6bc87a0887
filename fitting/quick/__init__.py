"""The commands that need no study: they write one from their arguments, and run it."""
