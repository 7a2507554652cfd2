"""Query a built library for its ops and kernels, and check them against a plan."""
