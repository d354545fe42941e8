"""Find the Markov representation of a decision problem, and plan with it."""

from markovrep import abstraction, agents, domains, experiments, offline, theory
from markovrep.abstraction import Level, abstract, train_levels, value_loss
from markovrep.agents import train, train_seeds
from markovrep.automata import DFA, Automaton, Mealy, Moore, RewardMachine
from markovrep.episodes import Episodes
from markovrep.errors import InfeasibleError, InputError, LimitError, MarkovrepError, StateBoundError
from markovrep.formats.abbadingo import read_abbadingo
from markovrep.formats.cassandra import read_pomdp
from markovrep.formats.dot_reader import read_dot
from markovrep.formats.logs import read_episodes
from markovrep.formats.mdps import read_mdp
from markovrep.formats.models import load
from markovrep.formats.reward_machines import read_reward_machine
from markovrep.learning import learn_automaton, markov_transform
from markovrep.offline import Result, Value, evaluate_offline, learn, regorl
from markovrep.planning import Constraint, evaluate, occupancy, solve, solve_constrained
from markovrep.processes import END, KMDP, MDP, POMDP, RDP, Agent, Blocks, MooreRDP, Option, Policy
from markovrep.reports.maps import plot_map
from markovrep.reports.plots import plot_curves

__version__ = "0.1.0"

__all__ = [
    "DFA",
    "END",
    "KMDP",
    "MDP",
    "POMDP",
    "RDP",
    "Agent",
    "Automaton",
    "Blocks",
    "Constraint",
    "Episodes",
    "InfeasibleError",
    "InputError",
    "Level",
    "LimitError",
    "MarkovrepError",
    "Mealy",
    "Moore",
    "MooreRDP",
    "Option",
    "Policy",
    "Result",
    "RewardMachine",
    "StateBoundError",
    "Value",
    "abstract",
    "abstraction",
    "agents",
    "domains",
    "evaluate",
    "evaluate_offline",
    "experiments",
    "learn",
    "learn_automaton",
    "load",
    "markov_transform",
    "occupancy",
    "offline",
    "plot_curves",
    "plot_map",
    "read_abbadingo",
    "read_dot",
    "read_episodes",
    "read_mdp",
    "read_pomdp",
    "read_reward_machine",
    "regorl",
    "solve",
    "solve_constrained",
    "theory",
    "train",
    "train_levels",
    "train_seeds",
    "value_loss",
]
