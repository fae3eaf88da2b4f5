"""The population model. Every formula takes NumPy or JAX arrays, and answers in kind."""
