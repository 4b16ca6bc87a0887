"""What follows a fit of laps: slow travel and roll gradients, and which values the log can be trusted for."""
