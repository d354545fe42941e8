"""RegORL and its offline solvers."""
