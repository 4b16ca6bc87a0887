"""Drafts a study for a model and its logs."""
