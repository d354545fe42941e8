"""Descriptions of a learned policy and of its data."""
