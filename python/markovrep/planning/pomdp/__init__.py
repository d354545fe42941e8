"""Solvers for partially observable problems."""
