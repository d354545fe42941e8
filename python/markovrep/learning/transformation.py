"""The Markov transformation of a dataset (Definition 6.2)."""

from dataclasses import replace

import numpy as np

from markovrep.automata import Automaton
from markovrep.episodes.episodes import UNSEEN, Episodes, StepTable, drop_unused_labels, require_steps
from markovrep.errors import InputError
from markovrep.learning.encoding import EncodedBatch
from markovrep.support.arrays import factorize_rows
from markovrep.symbols import Alphabet


def markov_transform(episodes: Episodes, automaton: Automaton) -> Episodes:
    """Replace each observation by the index of the automaton's state after it.

    Args:
        episodes: The episodes to transform. They need not be those that `automaton` was learned from.
        automaton: The state function, such as `result.automaton`.

    Returns:
        Episodes with the same actions and rewards. Where a layered automaton has no state for a history, the
        observation is `markovrep.automata.LOST`.

    Raises:
        InputError: If `episodes` has no steps, or `automaton` is not an `Automaton`.
    """
    if not isinstance(automaton, Automaton):
        raise InputError(f"expected an Automaton, such as result.automaton; got {type(automaton).__name__}")
    visited = EncodedBatch.encode_for_automaton(require_steps(episodes), automaton).index_visited_states(automaton)
    has_steps = episodes.lengths > 0
    first_indices = visited.final_indices.copy()
    first_indices[has_steps] = visited.step_indices[episodes.offsets[:-1][has_steps]]
    next_indices = np.roll(visited.step_indices, -1)
    next_indices[episodes.offsets[1:][has_steps] - 1] = visited.final_indices[has_steps]

    table = episodes.table
    min_state = int(visited.states.min())
    state_codes = visited.states - min_state
    next_codes = np.where(table.observations[episodes.steps] == UNSEEN, UNSEEN, state_codes[next_indices])
    representatives, steps = factorize_rows(episodes.steps, next_codes)
    rows = episodes.steps[representatives]
    transformed = replace(
        episodes,
        first_observations=state_codes[first_indices],
        steps=steps.astype(np.uint32),
        table=StepTable(table.actions[rows], table.rewards[rows], next_codes[representatives]),
        observation_labels=Alphabet(tuple(range(min_state, automaton.n_states))),
    )
    return drop_unused_labels(transformed)
