"""Tabular models over the states of any automaton: estimation, planning and scoring."""
