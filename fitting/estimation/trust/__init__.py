"""How far a fit can be trusted: its residuals, intervals and profiles."""
