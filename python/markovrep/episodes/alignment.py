"""Re-encoding a log in the alphabets of a policy."""

from dataclasses import replace
from functools import partial

import numpy as np

from markovrep.episodes.episodes import relabel_episodes
from markovrep.episodes.partitioned import PartitionedEpisodes
from markovrep.symbols import Alphabet


def align_labels(episodes: PartitionedEpisodes, observations: Alphabet, actions: Alphabet) -> PartitionedEpisodes:
    """Return `episodes` in the given alphabets if the labels correspond one to one, and otherwise unchanged.

    A policy's training log can then be recognized even if it was read with another column order or other types.
    """
    alphabet_pairs = [(observations, episodes.observation_labels), (actions, episodes.action_labels)]
    mappings = [(target.encode_labels(source), np.arange(len(target))) for target, source in alphabet_pairs]
    is_bijection = all(np.array_equal(np.sort(codes), identity) for codes, identity in mappings)
    is_identity = all(np.array_equal(codes, identity) for codes, identity in mappings)
    is_aligned = is_identity and all(target == source for target, source in alphabet_pairs)
    if is_aligned or not is_bijection:
        return episodes
    batches = episodes.batches.transform_batches(partial(relabel_episodes, observations=observations, actions=actions))
    return replace(episodes, batches=batches, observation_labels=observations, action_labels=actions)
