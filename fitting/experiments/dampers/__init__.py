"""A model's dampers, and how a measured curve goes onto their beams."""
