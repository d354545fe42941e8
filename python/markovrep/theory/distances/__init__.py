"""Distances between the suffix distributions of states."""
