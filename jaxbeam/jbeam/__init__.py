"""Reads JBeam files and mods into a plain description, and writes new values back."""

from .syntax import read

__all__ = ["read"]
