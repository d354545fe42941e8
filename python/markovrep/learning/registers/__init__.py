"""The default model family: automata built from register rules."""
