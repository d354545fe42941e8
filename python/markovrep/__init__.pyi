from . import (
    abstraction,
    agents,
    automata,
    domains,
    episodes,
    errors,
    experiments,
    learning,
    offline,
    planning,
    processes,
    symbols,
    theory,
)
from .abstraction import Level, abstract, train_levels, value_loss
from .agents import train, train_seeds
from .automata import DFA, Automaton, Mealy, Moore, RewardMachine
from .episodes import Episodes, PartitionedEpisodes
from .errors import InfeasibleError, InputError, LimitError, MarkovrepError, StateBoundError
from .formats.abbadingo import read_abbadingo
from .formats.archive.models import load
from .formats.dot.reader import read_dot
from .formats.exports import export
from .formats.model_files import read_mdp, read_pomdp
from .formats.reward_machines import read_reward_machine
from .integrations.aalpy import to_aalpy
from .integrations.gymnasium.collection import collect
from .learning import learn_automaton, markov_transform
from .logs.read import read_episodes
from .logs.scan import scan_episodes
from .offline import Result, Value, evaluate_offline, learn, regorl
from .planning import Constraint, evaluate, occupancy, solve, solve_constrained
from .processes import END, KMDP, MDP, POMDP, RDP, Agent, Blocks, MooreRDP, Option, Policy
from .reports.maps import plot_map
from .reports.plots import plot_curves

__version__: str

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
    "PartitionedEpisodes",
    "Policy",
    "Result",
    "RewardMachine",
    "StateBoundError",
    "Value",
    "abstract",
    "abstraction",
    "agents",
    "automata",
    "collect",
    "domains",
    "episodes",
    "errors",
    "evaluate",
    "evaluate_offline",
    "experiments",
    "export",
    "learn",
    "learn_automaton",
    "learning",
    "load",
    "markov_transform",
    "occupancy",
    "offline",
    "planning",
    "plot_curves",
    "plot_map",
    "processes",
    "read_abbadingo",
    "read_dot",
    "read_episodes",
    "read_mdp",
    "read_pomdp",
    "read_reward_machine",
    "regorl",
    "scan_episodes",
    "solve",
    "solve_constrained",
    "symbols",
    "theory",
    "to_aalpy",
    "train",
    "train_levels",
    "train_seeds",
    "value_loss",
]
