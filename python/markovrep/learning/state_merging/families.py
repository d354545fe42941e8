"""The published learners, which merge the states of a prefix tree layer by layer (AdaCT-H and its variants)."""

import math
from dataclasses import dataclass, replace

from markovrep import _core
from markovrep.automata import Automaton, Edges
from markovrep.errors import InputError, LimitError, StateBoundError
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.family import Candidate, FitOptions
from markovrep.learning.tabular.automaton_model import AutomatonModel
from markovrep.planning.objective import Objective
from markovrep.support import checks
from markovrep.support.execution import ProgressCallback, open_progress_bar


@dataclass(frozen=True)
class StateEquivalenceTest:
    """Compares two multisets of suffixes. `name` is "prefix", "language" or "sketch"."""

    name: str
    log_delta: float
    family: tuple[int, int] = (3, 1)
    sketch_error: float = 0.01
    seed: int = 0


@dataclass(frozen=True)
class AdactFamily:
    """AdaCT-H, which tests the prefix distance. Subclasses change the test or the loop.

    Attributes:
        delta: The failure probability of each test.
        reads_rewards: Whether transitions depend on the reward bin.
    """

    delta: float = 0.05
    reads_rewards: bool = False

    def __post_init__(self) -> None:
        checks.check_range("delta", self.delta, 0, 1)

    def fit_candidate(self, dataset: EncodedDataset, objective: Objective, options: FitOptions) -> Candidate:
        automaton = self.merge_states(dataset, options, math.log(self.delta))
        statistics = AutomatonStatistics.from_automaton(automaton, dataset, threads=options.threads)
        return Candidate(AutomatonModel(statistics, objective), is_final=True)

    def merge_states(self, dataset: EncodedDataset, options: FitOptions, log_delta: float) -> Automaton:
        """Learn a layered automaton. `log_delta` replaces `delta`, and may be too small for its own float."""
        test = self._create_test(log_delta, options.seed)
        with open_progress_bar("Merging", options.progress) as progress:
            return self._run_algorithm(dataset.collect_batches(), test, options.max_states, progress)

    def _create_test(self, log_delta: float, seed: int) -> StateEquivalenceTest:
        return StateEquivalenceTest("prefix", log_delta)

    def _run_algorithm(
        self, batch: EncodedBatch, test: StateEquivalenceTest, max_states: int | None, progress: ProgressCallback
    ) -> Automaton:
        automaton = self._merge_layers(batch, test, 0, max_states or 2**62, progress)
        if automaton is None:
            raise LimitError(f"the automaton has more than max_states={max_states:,} states")
        return automaton

    def _merge_layers(
        self,
        batch: EncodedBatch,
        test: StateEquivalenceTest,
        side_state_threshold: float,
        max_states: int,
        progress: ProgressCallback,
    ) -> Automaton | None:
        """Return `None` if the automaton exceeds `max_states`."""
        result = _core.merge_layers(batch, test, self.reads_rewards, side_state_threshold, max_states, progress)
        if result is None:
            return None
        edges, layers = result
        return Automaton(
            n_states=len(layers),
            edges=Edges(**edges),
            observations=batch.episodes.observation_labels,
            actions=batch.episodes.action_labels,
            reward_bins=batch.codebook.bins if self.reads_rewards else None,
            layers=layers,
        )


@dataclass(frozen=True)
class ApproximateAdactFamily(AdactFamily):
    """AdaCT-H-A, which sends infrequent candidates to one side state in each layer.

    Attributes:
        epsilon: The target accuracy.
        concentrability: An upper bound on the concentrability coefficient.
    """

    epsilon: float = 0.1
    concentrability: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_range("epsilon", self.epsilon)
        checks.check_range("concentrability", self.concentrability)

    def _run_algorithm(
        self, batch: EncodedBatch, test: StateEquivalenceTest, max_states: int | None, progress: ProgressCallback
    ) -> Automaton:
        """Without `max_states`, double the state bound after each failure, and divide delta accordingly."""
        horizon = batch.episodes.horizon
        alphabet_size = batch.codebook.n_actions * batch.codebook.n_observations
        bound = max_states or 2 * (horizon + 1)
        while True:
            denominator = 4 * bound * alphabet_size * horizon * self.concentrability
            threshold = len(batch.episodes) * self.epsilon / denominator
            log_delta = test.log_delta if max_states else test.log_delta - math.log(2 * bound * alphabet_size)
            automaton = self._merge_layers(batch, replace(test, log_delta=log_delta), threshold, bound, progress)
            if automaton is not None:
                return automaton
            if max_states:
                raise StateBoundError(f"AdaCT-H-A needs more than max_states={bound:,} states; double it, or omit it")
            bound *= 2


@dataclass(frozen=True)
class LanguageMetricFamily(AdactFamily):
    """AdaCT-H with the language metric.

    Attributes:
        family: The indices (i, j) of the language family X_ij.
    """

    family: tuple[int, int] = (3, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.family, tuple | list) or len(self.family) != 2:
            raise InputError(f"family must be a pair (i, j), for the languages X_ij; got {self.family!r}")
        checks.check_integer("family's i", self.family[0], 1, 3)
        checks.check_integer("family's j", self.family[1], 1, 16)

    def _create_test(self, log_delta: float, seed: int) -> StateEquivalenceTest:
        return StateEquivalenceTest("language", log_delta, family=self.family)


@dataclass(frozen=True)
class SketchFamily(AdactFamily):
    """AdaCT-H with Count-Min sketches of the suffix distributions.

    Attributes:
        sketch_error: The additive error of a sketch's probabilities.
    """

    sketch_error: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_range("sketch_error", self.sketch_error, 1e-5, 1, closed=True)

    def _create_test(self, log_delta: float, seed: int) -> StateEquivalenceTest:
        return StateEquivalenceTest("sketch", log_delta, sketch_error=self.sketch_error, seed=seed)
