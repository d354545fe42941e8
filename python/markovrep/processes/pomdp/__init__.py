"""Partially observable Markov decision processes."""
