"""Force laws. Scalars are (rows, lanes) and vectors (3, rows, lanes); a lane axis of 1 broadcasts."""
