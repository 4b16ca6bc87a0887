"""A study made ready to run: its parameters, and each experiment's data and rig."""
