"""Two published sepsis models, which are read from data files."""
