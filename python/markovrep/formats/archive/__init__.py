"""Saved models and controllers."""
