"""Finite-state machines: the learned automaton, DFAs, transducers and reward machines."""

from markovrep.automata.automaton import LOST, START, Automaton, Edges, Transition
from markovrep.automata.dfa import DFA
from markovrep.automata.machine import Machine
from markovrep.automata.reward_machine import RewardMachine
from markovrep.automata.transducers import Mealy, Moore

__all__ = ["DFA", "LOST", "START", "Automaton", "Edges", "Machine", "Mealy", "Moore", "RewardMachine", "Transition"]
