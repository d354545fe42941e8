"""Finite covers of a POMDP's priors (Definition 5.10)."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError, LimitError
from markovrep.processes.pomdp.covering_rdp import (
    MAX_COVER_ENTRIES,
    CoveringRdpBuilder,
    compute_posteriors,
    iter_next_priors,
)
from markovrep.processes.pomdp.filtering import check_beliefs
from markovrep.processes.pomdp.model import POMDP
from markovrep.processes.process import resolve_horizon
from markovrep.processes.rdp.model import RDP
from markovrep.support import checks
from markovrep.support.arrays import Floats, Ints

MAX_BATCH_ENTRIES = 2**17  # prior-point pairs per batch of the nearest-point search
DIVERGENCE_TOLERANCE = 1e-10  # a smaller divergence is rounding error
OCCUPANCY_DISCOUNT = 0.9
MAX_PRIORITY_DIVERGENCE = 10


@dataclass(frozen=True, eq=False)
class Cover(ABC):
    """A finite set of priors, its points, onto which the covering RDP projects every reachable prior."""

    pomdp: POMDP

    @property
    @abstractmethod
    def eta(self) -> float:
        """The maximum divergence from its point of any prior that the covering RDP reaches."""

    @property
    @abstractmethod
    def nu(self) -> float:
        """The minimum entry of any point."""

    @abstractmethod
    def project_priors(self, priors: ArrayLike) -> Floats:
        """Return the point nearest to each of the (N, S) `priors` in the divergence `max(log(prior / point))`."""

    def to_rdp(self, horizon: int | None = None) -> RDP:
        """Return the covering RDP, whose states are the posteriors of the reachable points."""
        horizon = resolve_horizon(self.pomdp.horizon, horizon)
        return CoveringRdpBuilder(self.pomdp, self.project_priors).build_rdp(horizon)


@dataclass(frozen=True, eq=False)
class GridCover(Cover):
    """The simplex grid of all priors whose entries are positive multiples of `1 / resolution`."""

    resolution: int

    @property
    def eta(self) -> float:
        return math.log(self.resolution / (self.resolution - self.pomdp.n_states))

    @property
    def nu(self) -> float:
        return 1 / self.resolution

    def project_priors(self, priors: ArrayLike) -> Floats:
        batch, _ = check_beliefs(self.pomdp, priors)
        counts = np.floor(batch * (self.resolution - self.pomdp.n_states)) + 1
        # Each remaining unit goes to the entry with the largest ratio of prior to count.
        while len(incomplete := np.flatnonzero(counts.sum(1) < self.resolution)):
            counts[incomplete, (batch[incomplete] / counts[incomplete]).argmax(1)] += 1
        points: Floats = counts / self.resolution
        return points


@dataclass(frozen=True, eq=False)
class PointCover(Cover):
    """An explicit list of `points`. The first is uniform, so every prior has a point at finite divergence."""

    points: Floats

    @cached_property
    def eta(self) -> float:
        priors, _, parents = self.compute_successor_priors()
        nearest, divergences = self.find_nearest_points(priors)
        is_reached = parents < 0
        while (frontier := ~is_reached & np.isin(parents, nearest[is_reached])).any():
            is_reached |= frontier
        return float(divergences[is_reached].max())

    @property
    def nu(self) -> float:
        return float(self.points.min())

    def project_priors(self, priors: ArrayLike) -> Floats:
        batch, _ = check_beliefs(self.pomdp, priors)
        nearest, _ = self.find_nearest_points(batch)
        points: Floats = self.points[nearest]
        return points

    def find_nearest_points(self, priors: Floats) -> tuple[Ints, Floats]:
        """Return the index of each prior's nearest point, and the divergence from it."""
        reciprocals = 1 / np.maximum(self.points.T, 1e-300)
        nearest = []
        nearest_ratios = []
        for batch in np.array_split(priors, 1 + len(priors) * len(self.points) // MAX_BATCH_ENTRIES):
            max_ratios = np.zeros((len(batch), len(self.points)))
            for state in np.flatnonzero(batch.any(0)):
                np.maximum(max_ratios, batch[:, state, None] * reciprocals[state], out=max_ratios)
            nearest.append(max_ratios.argmin(1))
            nearest_ratios.append(max_ratios.min(1))
        return np.concatenate(nearest), np.log(np.concatenate(nearest_ratios).clip(1))

    def compute_successor_priors(self) -> tuple[Floats, Floats, Ints]:
        """Return the initial priors and the one-step successors of every point.

        Returns:
            The priors, their probabilities under the uniform policy, and the index of each one's parent point, which
            is -1 for an initial prior.
        """
        pomdp = self.pomdp
        initial_priors = [pomdp.initial[None]]
        if not pomdp.observed_start:
            initial_priors += iter_next_priors(pomdp, self.project_priors(pomdp.initial))
        batches = [(priors, np.ones(1), np.full(1, -1)) for priors in initial_priors]
        for sensor in np.unique(pomdp.sensor, axis=0):
            parents, _, probabilities, posteriors = compute_posteriors(self.points, sensor)
            for priors in iter_next_priors(pomdp, posteriors):
                batches.append((priors, probabilities / pomdp.n_actions, parents))
        priors, probabilities, parents = map(np.concatenate, zip(*batches, strict=True))
        return priors, probabilities, parents


def build_cover(pomdp: POMDP, resolution: int | None, max_states: int | None) -> Cover:
    if (resolution is None) == (max_states is None):
        raise InputError(
            "pass either resolution, for a simplex grid, or max_states, for reachable priors; "
            f"got resolution={resolution!r} and max_states={max_states!r}"
        )
    if not pomdp.joint.available.all():
        raise InputError("a cover requires every action to be available in every state")
    if resolution is not None:
        return GridCover(pomdp, checks.check_integer("resolution", resolution, pomdp.n_states + 1, 10**9))
    return _build_reachable_cover(pomdp, checks.check_integer("max_states", max_states))


def _build_reachable_cover(pomdp: POMDP, max_points: int) -> PointCover:
    """Add priors greedily in batches, by discounted occupancy under the uniform policy times divergence."""
    if max_points * pomdp.sensor.size * pomdp.n_actions > 16 * MAX_COVER_ENTRIES:
        raise LimitError(f"the successors of max_states={max_points:,} points would exhaust memory; lower max_states")
    uniform = np.full(pomdp.n_states, 1 / pomdp.n_states)
    is_initial_uniform = np.allclose(pomdp.initial, uniform, rtol=DIVERGENCE_TOLERANCE, atol=0)
    initial_points = [uniform] if is_initial_uniform else [uniform, pomdp.initial]
    cover = PointCover(pomdp, np.array(initial_points[:max_points]))
    occupancies = np.zeros(len(initial_points))
    while (n_points := len(cover.points)) < max_points:
        priors, probabilities, parents = cover.compute_successor_priors()
        nearest, divergences = cover.find_nearest_points(priors)
        for _ in range(n_points.bit_length() + 4):  # propagates occupancy around cycles
            if not is_initial_uniform:
                occupancies[0] = 0  # the successors of the uniform point are not reachable priors
            flows = np.where(parents < 0, 1, OCCUPANCY_DISCOUNT * occupancies[parents]) * probabilities
            occupancies = np.maximum(occupancies, np.bincount(nearest, flows, n_points))
        clipped_divergences = np.minimum(divergences, MAX_PRIORITY_DIVERGENCE)
        priorities = np.where(divergences > DIVERGENCE_TOLERANCE, flows * clipped_divergences, 0)

        keys = np.log(priors + 1e-300).round(9)
        _, representatives, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        priorities = np.bincount(inverse.ravel(), priorities)
        n_added = min(max_points - n_points, 1 + n_points // 4, np.count_nonzero(priorities))
        if n_added == 0:
            break
        added = np.argsort(-priorities, kind="stable")[:n_added]
        cover = PointCover(pomdp, np.vstack([cover.points, priors[representatives[added]]]))
        occupancies = np.append(occupancies, np.bincount(inverse.ravel(), flows)[added])
    return cover
