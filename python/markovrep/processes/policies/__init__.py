"""Policies and options."""
