"""Simulators that log wide tables: many columns, continuous values, missing cells and hidden state."""
