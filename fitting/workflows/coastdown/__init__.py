"""Fits drag and rolling loss to coast-downs, with no study to write."""
