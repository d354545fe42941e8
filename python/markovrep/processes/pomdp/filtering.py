"""The Bayes filter on batches of beliefs (equations 5.2 and 5.3)."""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep import _core
from markovrep.errors import InputError
from markovrep.processes.mdp.validation import is_nearly_one
from markovrep.support import checks
from markovrep.support.arrays import Codes, Floats
from markovrep.support.execution import resolve_thread_count
from markovrep.symbols import Alphabet
from markovrep.symbols.columns import Column

if TYPE_CHECKING:
    from markovrep.processes.pomdp.model import POMDP

ANY_OBSERVATION = -1


def update_beliefs(pomdp: POMDP, beliefs: ArrayLike, actions: Any, observations: Any) -> Floats:
    batch, shape = check_beliefs(pomdp, beliefs)
    observation_codes = _encode_labels("observation", pomdp.observations, observations, len(batch))
    unnormalized = _propagate_beliefs(pomdp, batch, actions, observation_codes)
    return _normalize_beliefs(pomdp, unnormalized, observation_codes).reshape(shape)


def predict_beliefs(pomdp: POMDP, beliefs: ArrayLike, actions: Any) -> Floats:
    batch, shape = check_beliefs(pomdp, beliefs)
    return _propagate_beliefs(pomdp, batch, actions, np.full(len(batch), ANY_OBSERVATION, np.int32)).reshape(shape)


def condition_beliefs(pomdp: POMDP, priors: ArrayLike, observations: Any, last_actions: Any) -> Floats:
    batch, shape = check_beliefs(pomdp, priors)
    if last_actions is None and (pomdp.sensor != pomdp.sensor[0]).any():
        raise InputError("this POMDP's sensor depends on the last action; pass that action as after=")
    action_codes = 0 if last_actions is None else _encode_labels("action", pomdp.actions, last_actions, len(batch))
    observation_codes = _encode_labels("observation", pomdp.observations, observations, len(batch))
    likelihoods = pomdp.sensor.transpose(0, 2, 1)[action_codes, observation_codes]
    return _normalize_beliefs(pomdp, batch * likelihoods, observation_codes).reshape(shape)


def check_beliefs(pomdp: POMDP, beliefs: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
    """Validate `beliefs`, and return them as a contiguous (N, S) batch along with their original shape."""
    beliefs = checks.check_array("beliefs", beliefs, np.float64)
    if beliefs.ndim not in (1, 2) or beliefs.shape[-1] != pomdp.n_states:
        raise InputError(f"beliefs must be ({pomdp.n_states},) or (N, {pomdp.n_states}); got {beliefs.shape}")
    batch = np.ascontiguousarray(beliefs.reshape(-1, pomdp.n_states))
    is_normalized = is_nearly_one(np.einsum("ij->i", batch))
    if not is_normalized.all() or batch.min(initial=0) < 0:
        index = int(np.argmin(is_normalized & (batch >= 0).all(1)))
        raise InputError(f"belief {index} is {batch[index]}; expected probabilities that sum to 1")
    return batch, beliefs.shape


def _encode_labels(name: str, alphabet: Alphabet, labels: Any, n_beliefs: int) -> Codes:
    """Encode one label, or one per belief, as `n_beliefs` codes."""
    is_batch = isinstance(labels, list) or getattr(labels, "ndim", 0) == 1
    if hasattr(labels, "ndim"):
        column = Column.from_array(np.asarray(labels))
    else:
        column = Column.from_objects(labels if is_batch else [labels])
    unique_keys, inverse = np.unique(column.keys, return_inverse=True)
    unique_labels = column.decode_keys(unique_keys.astype(np.int64))
    codes = alphabet.encode_labels(unique_labels)
    if (codes < 0).any():
        raise InputError(f"{unique_labels[codes.argmin()]!r} is not one of the {name}s {reprlib.repr(alphabet.labels)}")
    if is_batch and len(inverse) != n_beliefs:
        raise InputError(f"expected one {name}, or one for each of the {n_beliefs:,} beliefs; got {len(inverse):,}")
    return np.ascontiguousarray(np.broadcast_to(codes[inverse], n_beliefs))


def _propagate_beliefs(pomdp: POMDP, batch: Floats, actions: Any, observation_codes: Codes) -> Floats:
    """Return the joint probability of each next state and the observation, without normalizing."""
    action_codes = _encode_labels("action", pomdp.actions, actions, len(batch))
    available = pomdp.joint.available
    if not available.all():
        is_invalid = ((batch > 0) & ~available.T[action_codes]).any(1)
        if is_invalid.any():
            index = int(np.argmax(is_invalid))
            action = pomdp.actions[action_codes[index]]
            raise InputError(f"action {action!r} is unavailable in a state in the support of belief {index}")
    result = _core.propagate_beliefs(pomdp.joint, batch, action_codes, observation_codes, resolve_thread_count())
    return result.reshape(batch.shape)


def _normalize_beliefs(pomdp: POMDP, beliefs: Floats, observation_codes: Codes) -> Floats:
    """Normalize `beliefs` in place."""
    totals = np.einsum("ij->i", beliefs)
    if not totals.all():
        index = int(np.argmin(totals))
        observation = pomdp.observations[observation_codes[index]]
        raise InputError(f"observation {observation!r} is impossible under belief {index}")
    beliefs /= totals[:, None]
    return beliefs
