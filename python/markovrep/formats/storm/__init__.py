"""The explicit model formats of Storm and PRISM."""
