"""Solvers for fully observable problems."""
