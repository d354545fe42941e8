"""Reading, scanning and writing logs of decisions."""
