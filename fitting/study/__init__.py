"""The study file: its tables, their checks, and reading and writing it."""
