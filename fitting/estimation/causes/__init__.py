"""What would explain a finished fit's residual: a value that it held, or the time step."""
