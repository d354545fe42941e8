"""Regular decision processes."""
