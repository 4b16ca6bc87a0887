"""The numerics of fitting: scaled parameters, Optax, Gauss-Newton and the search over starts."""
