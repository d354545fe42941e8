"""The covering RDP (Definition 5.8), which projects each prior of a POMDP onto a point of a cover."""

from collections.abc import Callable, Iterator

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes.marginals import compute_row_marginals
from markovrep.processes.pomdp.model import POMDP
from markovrep.processes.process import OutcomeTable
from markovrep.processes.rdp.model import RDP
from markovrep.support.arrays import Array, Floats, Ints, compute_offsets, concatenate_ranges
from markovrep.symbols import Alphabet

MAX_COVER_ENTRIES = 2**26


def compute_posteriors(priors: Floats, sensor: Floats) -> tuple[Array, Array, Floats, Floats]:
    """Condition each of the (N, S) `priors` on each of its possible observations under the (S, O) `sensor`.

    Returns:
        Parallel arrays of prior indices, observations, observation probabilities and posteriors.
    """
    distributions = np.einsum("ns,so->no", priors, sensor)
    prior_indices, observations = np.nonzero(distributions)
    probabilities = distributions[prior_indices, observations]
    posteriors = priors[prior_indices] * sensor.T[observations] / probabilities[:, None]
    return prior_indices, observations, probabilities, posteriors


def iter_next_priors(pomdp: POMDP, beliefs: Floats) -> Iterator[Floats]:
    return (pomdp.predict(beliefs, action) for action in pomdp.actions)


class CoveringRdpBuilder:
    """Builds the covering RDP by breadth-first search over nodes, which are pairs of a point and a sensor.

    An RDP state is a node and an observation. Its reward distribution is that of its posterior, before the transition.
    """

    def __init__(self, pomdp: POMDP, project_priors: Callable[[Floats], Floats]) -> None:
        self.pomdp = pomdp
        self.project_priors = project_priors
        self.node_indices: dict[tuple[bytes, int], int] = {}
        # Each list has one array per batch of new nodes.
        self.posteriors: list[Floats] = []
        self.observations: list[Array] = []
        self.observation_probabilities: list[Floats] = []
        self.observation_counts: list[Array] = []

    def build_rdp(self, horizon: int | None) -> RDP:
        joint = self.pomdp.joint
        reward_values, reward_codes = np.unique(joint.outcomes.rewards, return_inverse=True)
        row_nodes, reward_distributions = self._explore_nodes(reward_values, reward_codes)
        node_offsets = compute_offsets(np.concatenate(self.observation_counts))
        rows, reward_codes = np.nonzero(reward_distributions)
        nodes = row_nodes[rows]
        counts = np.diff(node_offsets)[nodes]
        self._validate_size(counts.sum())
        targets = concatenate_ranges(node_offsets[nodes], counts)
        reward_probabilities = reward_distributions[rows, reward_codes].repeat(counts)
        outcomes = OutcomeTable(
            row_offsets=compute_offsets(np.bincount(rows.repeat(counts), minlength=len(row_nodes))),
            probabilities=np.concatenate(self.observation_probabilities)[targets] * reward_probabilities,
            targets=targets.astype(np.int32),
            observations=np.concatenate(self.observations)[targets].astype(np.int32),
            rewards=reward_values[reward_codes].repeat(counts),
        )
        states = Alphabet(tuple(range(node_offsets[-1])))
        return RDP(states, joint.actions, joint.observations, outcomes, horizon=horizon, trusted=True)

    def _explore_nodes(self, reward_values: Floats, reward_codes: Array) -> tuple[Ints, Floats]:
        """Return the next node and the reward distribution of each RDP row. The initial row is last."""
        pomdp = self.pomdp
        n_rewards = len(reward_values)
        reward_marginals = compute_row_marginals(pomdp.joint, reward_codes, n_rewards)[:-1].reshape(pomdp.n_states, -1)
        sensors, sensor_indices = np.unique(pomdp.sensor, axis=0, return_inverse=True)
        if pomdp.observed_start:
            initial_node = self._register_nodes(pomdp.initial[None], 0, sensors[0])
        else:
            start_sensor = np.eye(1, len(pomdp.joint.observations), pomdp.n_observations).repeat(pomdp.n_states, 0)
            initial_node = self._register_nodes(pomdp.initial[None], -1, start_sensor)
        next_nodes = []
        reward_distributions = []
        for beliefs in self.posteriors:  # grows as nodes are registered
            nodes_by_action = [
                self._register_nodes(priors, index, sensors[index])
                for priors, index in zip(iter_next_priors(pomdp, beliefs), sensor_indices.ravel().tolist(), strict=True)
            ]
            next_nodes.append(np.column_stack(nodes_by_action).ravel())
            reward_distributions.append(np.einsum("ns,sr->nr", beliefs, reward_marginals).reshape(-1, n_rewards))
        return np.concatenate([*next_nodes, initial_node]), np.vstack([*reward_distributions, reward_values == 0])

    def _register_nodes(self, priors: Floats, sensor_index: int, sensor: Floats) -> Ints:
        """Return the node index of each projected prior. A new node adds one state per possible observation."""
        points = self.project_priors(priors)
        node_indices = self.node_indices
        n_visited = len(node_indices)
        keys = ((point.tobytes(), sensor_index) for point in points)
        nodes = np.array([node_indices.setdefault(key, len(node_indices)) for key in keys])
        unique_nodes, representatives = np.unique(nodes, return_index=True)
        new_points = points[representatives[unique_nodes >= n_visited]]
        if len(new_points):
            self._validate_size(len(node_indices) * sensor.size)
            point_indices, observations, probabilities, posteriors = compute_posteriors(new_points, sensor)
            self.posteriors.append(posteriors)
            self.observations.append(observations)
            self.observation_probabilities.append(probabilities)
            self.observation_counts.append(np.bincount(point_indices))
        return nodes

    def _validate_size(self, n_entries: int) -> None:
        if n_entries > MAX_COVER_ENTRIES:
            raise LimitError(
                f"the covering RDP exceeds {MAX_COVER_ENTRIES:,} entries at {len(self.node_indices):,} points; "
                "use a cover with a lower resolution or max_states"
            )
