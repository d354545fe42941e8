"""Finite POMDPs in which the optimal value and the value of any policy are computed exactly."""
