"""The loops over samples and injections: in numba for CPUs, and in JAX for GPUs."""
