"""What can be said of a model: where it rests, whether its step is stable, and its figures."""
