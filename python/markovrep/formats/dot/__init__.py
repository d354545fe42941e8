"""Automata in Graphviz DOT files."""
