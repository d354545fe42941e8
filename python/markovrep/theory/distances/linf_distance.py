"""L∞ distances: the maximum difference between two states' probabilities of one suffix, or of one prefix.

For states q and q', each word is a point (x, y): its probability from each state. A preceding word scales these by some
a, b >= 0, and a x - b y is maximal at a vertex of the points' lower convex hull. So only the vertices are stored, and
one backward pass over pairs of states yields the distances at every step.
"""

from itertools import combinations

from markovrep.processes.state_index import END_CODE
from markovrep.theory.budget import OperationBudget
from markovrep.theory.distances.suffix_distributions import NO_PAIR, ClosestPair, StepDistribution

MAX_HULL_POINTS = 5_000_000
MAX_COLLINEAR_SLOPE_RATIO = 1 + 1e-14

HullPoint = tuple[float, float]
EMPTY_WORD: HullPoint = (1.0, 1.0)


def find_closest_pairs_by_linf(distributions: list[StepDistribution], *, include_prefixes: bool) -> list[ClosestPair]:
    """Return the closest pair of each step, over complete suffixes or, with `include_prefixes`, all their prefixes."""
    budget = OperationBudget("the L∞ distinguishability", MAX_HULL_POINTS, "points")
    for distribution in distributions:
        budget.consume_units(distribution.n_states * int((distribution.probabilities > 0).sum()))
    hulls: dict[tuple[int, int], list[HullPoint]] = {}
    closest_pairs = []
    for distribution in reversed(distributions):
        next_hulls = hulls | {(END_CODE, END_CODE): [EMPTY_WORD]}
        hulls = {}
        probabilities = distribution.probabilities.tolist()
        targets = distribution.targets.tolist()
        states = range(distribution.n_states)
        for first in states:
            transitions = [
                (symbol, probability, targets[first][symbol])
                for symbol, probability in enumerate(probabilities[first])
                if probability > 0
            ]
            for second in states:
                points = [EMPTY_WORD] if include_prefixes else []
                for symbol, first_probability, first_target in transitions:
                    second_probability = probabilities[second][symbol]
                    # If `symbol` is impossible from `second`, y is 0, and any hull of `first_target` has the maximum x.
                    second_target = targets[second][symbol] if second_probability > 0 else first_target
                    vertices = next_hulls[first_target, second_target]
                    budget.consume_units(max(len(vertices) - 1, 0))
                    points += [(first_probability * x, second_probability * y) for x, y in vertices]
                hulls[first, second] = _compute_lower_hull(points)
        differences = {pair: max((x - y for x, y in vertices), default=0.0) for pair, vertices in hulls.items()}
        candidates = (
            (max(differences[first, second], differences[second, first], 0.0), first, second)
            for first, second in combinations(states, 2)
        )
        closest_pairs.append(min(candidates, default=NO_PAIR))
    return closest_pairs[::-1]


def _compute_lower_hull(points: list[HullPoint]) -> list[HullPoint]:
    """Return the vertices, except the origin, of the lower convex hull of `points` and the origin (monotone chain)."""
    hull = [(0.0, 0.0)]
    for x, y in sorted(points):
        if x == hull[-1][0]:
            continue
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            # Compare slopes, because a cross product would underflow for long words.
            if MAX_COLLINEAR_SLOPE_RATIO * ((y1 - y0) / (x1 - x0)) < (y - y0) / (x - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull[1:]
