"""Parsing of text cells."""
