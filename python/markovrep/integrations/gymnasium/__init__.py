"""Adapters between Gymnasium and markovrep."""
