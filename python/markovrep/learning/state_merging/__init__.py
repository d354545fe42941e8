"""The published learners, which merge the states of a prefix tree."""
