"""Solvers for constrained MDPs."""
