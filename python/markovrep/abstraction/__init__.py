"""State abstraction: reward shaping, options, abstract models and bounds on their value loss."""

from markovrep.abstraction.block_mdps import block_mdp, entry_sets, exits
from markovrep.abstraction.decomposition import Abstraction, Realization, abstract
from markovrep.abstraction.guarantees import (
    Certificate,
    Homomorphism,
    certify,
    homomorphism,
    is_admissible,
    least_abstract_discount,
    options_value,
)
from markovrep.abstraction.hierarchy import Hierarchy, HierarchyBound
from markovrep.abstraction.loss import ValueLoss, value_loss
from markovrep.abstraction.option_classes import Fit, class_options, noisy_options, option_fit
from markovrep.abstraction.option_models import (
    BlockOutcome,
    OptionModel,
    block_outcome,
    option_model,
)
from markovrep.abstraction.partitions import bisimulation, q_similarity
from markovrep.abstraction.realization import (
    Realizability,
    RealizedOption,
    abstract_options,
    realizability,
    realize_option,
)
from markovrep.abstraction.shaping import Level, potential, train_levels
from markovrep.abstraction.shaping_quality import (
    PolicyLoss,
    biased_solution,
    exploration_loss,
    policy_loss,
    similarity,
    value_approximation,
)
from markovrep.abstraction.spectral import eigenoptions, spectral_blocks
from markovrep.abstraction.stacked_options import averaged_mdp
from markovrep.abstraction.two_mdp import Row, Targets, TwoMDP, abstract_one
from markovrep.processes.mdp.goals import goal_states

__all__ = [
    "Abstraction",
    "BlockOutcome",
    "Certificate",
    "Fit",
    "Hierarchy",
    "HierarchyBound",
    "Homomorphism",
    "Level",
    "OptionModel",
    "PolicyLoss",
    "Realizability",
    "Realization",
    "RealizedOption",
    "Row",
    "Targets",
    "TwoMDP",
    "ValueLoss",
    "abstract",
    "abstract_one",
    "abstract_options",
    "averaged_mdp",
    "biased_solution",
    "bisimulation",
    "block_mdp",
    "block_outcome",
    "certify",
    "class_options",
    "eigenoptions",
    "entry_sets",
    "exits",
    "exploration_loss",
    "goal_states",
    "homomorphism",
    "is_admissible",
    "least_abstract_discount",
    "noisy_options",
    "option_fit",
    "option_model",
    "options_value",
    "policy_loss",
    "potential",
    "q_similarity",
    "realizability",
    "realize_option",
    "similarity",
    "spectral_blocks",
    "train_levels",
    "value_approximation",
    "value_loss",
]
