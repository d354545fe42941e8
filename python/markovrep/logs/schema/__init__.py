"""The role of each column in a log."""
