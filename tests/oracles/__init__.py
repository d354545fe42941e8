"""Brute-force reference implementations and data generators for the tests."""
