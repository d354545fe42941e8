"""Options in the array form that the rollout loop needs for semi-Markov (SMDP) learning."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from markovrep.errors import InputError, LimitError
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.policies.options import OptionSets, build_relative_options, check_option
from markovrep.processes.policies.schedule import MAX_TABLE_ENTRIES
from markovrep.support.arrays import Bools, Codes, Floats

NO_OPTION = -1


@dataclass(frozen=True, eq=False)
class OptionTable:
    """The choices of a learner: options, followed by any primitive actions.

    Attributes:
        observed_states: What the learner observes in each ground state: the block's index, or the state's own.
        option_ids: Shape (choices, states). The block whose option is active there (0 without blocks), or `NO_OPTION`.
            A choice continues while its entry is unchanged and is not `NO_OPTION`.
        policies: Action probabilities, of shape (choices, states, actions).
        available: Which choices can start, of shape (observed states, choices).
        is_markov: Whether the ground state alone determines the active choice, as it does with blocks.
    """

    observed_states: Codes
    option_ids: Codes
    policies: Floats
    available: Bools
    is_markov: bool

    @staticmethod
    def from_options(
        mdp: MDP, options: OptionSets | Iterable[Option], blocks: Blocks | None, *, primitives: bool
    ) -> OptionTable:
        if not isinstance(options, Iterable) or isinstance(options, Mapping) != (blocks is not None):
            raise InputError(
                "options must be a dict keyed by block together with blocks=, or a list of Option without blocks=; "
                f"got {type(options).__name__} {'without' if blocks is None else 'and'} blocks="
            )
        if blocks is not None and isinstance(options, Mapping):
            option_sets = build_relative_options(mdp, blocks, options)
            observed_states = blocks.codes
            entries = [
                (choice, block, option)
                for block, option_set in enumerate(option_sets)
                for choice, option in enumerate(option_set)
            ]
        else:
            observed_states = np.arange(mdp.n_states, dtype=np.int32)
            entries = [(choice, 0, check_option(mdp, option)) for choice, option in enumerate(options)]

        n_options = 1 + max((choice for choice, _, _ in entries), default=-1)
        n_choices = max(1, n_options + (mdp.n_actions if primitives else 0))
        if n_choices * mdp.rewards.size > MAX_TABLE_ENTRIES:
            raise LimitError(
                f"the policies of {n_choices:,} options in {mdp.n_states:,} states with {mdp.n_actions:,} actions "
                f"exceed the limit of {MAX_TABLE_ENTRIES:,} entries"
            )
        option_ids = np.full((n_choices, mdp.n_states), NO_OPTION, np.int32)
        policies = np.zeros((n_choices, *mdp.rewards.shape))
        available = np.zeros((observed_states.max() + 1, n_choices), np.bool_)
        for choice, block, option in entries:
            option_ids[choice, option.states] = block
            policies[choice, option.states] = option.policy
            available[observed_states[option.starts], choice] = True
        if primitives:
            policies[n_options:] = np.eye(mdp.n_actions)[:, None]
            available[:, n_options:] = True
            np.logical_and.at(available[:, n_options:], observed_states, mdp.available)

        has_no_choice = ~available.any(1)
        is_deadlocked = has_no_choice[observed_states] & ~mdp.terminal
        if is_deadlocked.any():
            state = mdp.names.get_state_name(int(np.argmax(is_deadlocked)))
            raise InputError(f"no option can start in state {state!r}; add one, or pass primitives=True")
        available[has_no_choice, 0] = True  # only terminal states remain, and each row needs a greedy choice
        return OptionTable(observed_states, option_ids, policies, available, is_markov=blocks is not None)

    def build_ground_policy(self, choices: Codes) -> Floats:
        """Return the (states, actions) probabilities that result from one choice per observed state."""
        if not self.is_markov:
            raise InputError("options given without blocks= define no policy over states; use run.choices")
        policy: Floats = self.policies[choices[self.observed_states], np.arange(len(self.observed_states))]
        return policy
