"""Force laws. Scalars are (rows, lanes) and vectors (rows, 3, lanes); a lane axis of 1 broadcasts."""
