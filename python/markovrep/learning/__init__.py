"""Model families: automata, and models of what follows their states, fitted to episodes."""

from markovrep.learning.methods import METHODS, Method, learn_automaton
from markovrep.learning.transformation import markov_transform

__all__ = ["METHODS", "Method", "learn_automaton", "markov_transform"]
