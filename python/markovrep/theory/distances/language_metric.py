"""The language metric of the family X_{i,j}.

A pattern fixes up to i of a step's action, reward and observation. A language contains the suffixes that match up to j
patterns in order, with gaps allowed.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Floats
from markovrep.theory.budget import OperationBudget
from markovrep.theory.distances.suffix_distributions import NO_PAIR, ClosestPair, StepDistribution, StepSymbol

LanguageFamily = tuple[int, int]
DEFAULT_LANGUAGE_FAMILY: LanguageFamily = (3, 1)
MAX_PATTERN_SEQUENCE_LENGTH = 64
MAX_LANGUAGE_TABLE_ENTRIES = 10_000_000
MAX_OPERATIONS = 1_000_000_000
MIN_SYMBOL_COST = 2_000  # in operations; accounts for the fixed overhead of small tables
DISTANCE_TOLERANCE = 1e-13


def check_language_family(family: object) -> LanguageFamily:
    if not isinstance(family, Sequence) or len(family) != 2:
        raise InputError(f"family must be a pair (i, j), such as {DEFAULT_LANGUAGE_FAMILY}; got {family!r}")
    max_fields = checks.check_integer("family's i", family[0], 1, 3)
    max_length = checks.check_integer("family's j", family[1], 1, MAX_PATTERN_SEQUENCE_LENGTH)
    return max_fields, max_length


def count_languages(family: LanguageFamily, alphabet_sizes: tuple[int, int, int], n_steps: int) -> int:
    """Return the number of languages |X| in `family`, for suffixes of `n_steps` steps."""
    max_fields, max_length = family
    n_patterns = sum(
        math.prod(sizes) for n_fields in range(1, max_fields + 1) for sizes in combinations(alphabet_sizes, n_fields)
    )
    return sum(n_patterns**length for length in range(1, min(max_length, n_steps) + 1))


def find_closest_pairs_by_language(distributions: list[StepDistribution], family: LanguageFamily) -> list[ClosestPair]:
    """Return the closest pair of each step. One backward pass computes each state's probability of each language."""
    matching_patterns, n_patterns = _index_patterns(distributions, max_fields=family[0])
    max_length = min(family[1], len(distributions))
    lengths = range(1, max_length + 1)
    _check_budgets(distributions, family, n_languages=sum(n_patterns**length for length in lengths))

    def create_tables(n_states: int) -> list[Floats]:
        """Return `tables[k][q]`, with one entry per sequence of k patterns. The empty sequence always matches.

        END_CODE indexes the extra last row, which represents the empty suffix.
        """
        return [np.ones((n_states + 1, 1)), *(np.zeros((n_states + 1, n_patterns**length)) for length in lengths)]

    tables = create_tables(0)
    closest_pairs = []
    for distribution in reversed(distributions):
        n_states = distribution.n_states
        next_tables = tables
        tables = create_tables(n_states)
        columns = zip(distribution.symbols, distribution.probabilities.T, distribution.targets.T, strict=True)
        for symbol, probabilities, targets in columns:
            for length in lengths:
                # Greedy subsequence matching is exact: if `symbol` matches the first pattern, only the rest remain.
                match_probabilities = next_tables[length][targets].reshape(n_states, n_patterns, -1)
                match_probabilities[:, matching_patterns[symbol]] = next_tables[length - 1][targets][:, None]
                tables[length][:-1] += probabilities[:, None] * match_probabilities.reshape(n_states, -1)
        closest_pairs.append(_find_closest_rows(np.hstack(tables[1:])[:-1]))
    return closest_pairs[::-1]


def _check_budgets(distributions: list[StepDistribution], family: LanguageFamily, n_languages: int) -> None:
    description = f"the language metric of X_{family}"
    max_states = max(distribution.n_states for distribution in distributions)
    OperationBudget(description, MAX_LANGUAGE_TABLE_ENTRIES, "entries").consume_units(n_languages * max_states)
    budget = OperationBudget(description, MAX_OPERATIONS, "operations")
    for distribution in distributions:
        symbol_cost = max(n_languages * distribution.n_states, MIN_SYMBOL_COST)
        budget.consume_units(symbol_cost * (len(distribution.symbols) + distribution.n_states))


def _index_patterns(distributions: list[StepDistribution], max_fields: int) -> tuple[dict[StepSymbol, list[int]], int]:
    """Return the indices of the patterns that each symbol matches, and the number of patterns.

    Patterns that match no symbol are omitted, because they have probability 0 from every state.
    """
    field_sets = [fields for n_fields in range(1, max_fields + 1) for fields in combinations(range(3), n_fields)]
    pattern_indices: dict[object, int] = {}
    matching_patterns = {}
    for symbol in dict.fromkeys(symbol for distribution in distributions for symbol in distribution.symbols):
        patterns = [tuple((field, symbol[field]) for field in fields) for fields in field_sets]
        matching_patterns[symbol] = [pattern_indices.setdefault(pattern, len(pattern_indices)) for pattern in patterns]
    return matching_patterns, len(pattern_indices)


def _find_closest_rows(table: Floats) -> ClosestPair:
    """Return the minimum L∞ distance between two rows of `table`, and their indices."""
    closest = NO_PAIR
    for row in range(len(table) - 1):
        distances = np.abs(table[row + 1 :] - table[row]).max(1)
        distances[distances < DISTANCE_TOLERANCE] = 0
        closest = min(closest, (float(distances.min()), row, row + 1 + int(distances.argmin())))
    return closest
