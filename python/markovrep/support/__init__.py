"""Utilities for every layer: argument validation, array operations, file I/O, threads and progress reporting."""
