"""Design studies: the same models, rigs and parameters as a fit, against objectives and constraints."""
