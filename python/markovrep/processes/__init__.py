"""Decision processes, their policies, simulation, and conversions between them."""

from markovrep.processes.mdp.blocks import Blocks
from markovrep.processes.mdp.model import MDP
from markovrep.processes.policies.options import Option
from markovrep.processes.policies.policy import Agent, HistoryPolicy, Memory, Policy
from markovrep.processes.policies.schedule import Schedule
from markovrep.processes.pomdp.model import POMDP
from markovrep.processes.rdp.k_mdp import KMDP
from markovrep.processes.rdp.model import RDP
from markovrep.processes.rdp.moore_rdp import MooreRDP
from markovrep.processes.state_index import END

__all__ = [
    "END",
    "KMDP",
    "MDP",
    "POMDP",
    "RDP",
    "Agent",
    "Blocks",
    "HistoryPolicy",
    "Memory",
    "MooreRDP",
    "Option",
    "Policy",
    "Schedule",
]
