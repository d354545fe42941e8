"""The default model family: a search for the register rules with the highest posterior probability."""

from dataclasses import dataclass
from functools import partial

from markovrep import _core
from markovrep.learning.automaton_statistics import AutomatonStatistics, compute_max_time_index, find_state_limit
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.family import MAX_STATE_LIMIT, Candidate, FitOptions
from markovrep.learning.registers.rules import RegisterRules
from markovrep.learning.tabular.automaton_model import AutomatonModel
from markovrep.planning.objective import Objective
from markovrep.support import checks
from markovrep.support.execution import open_progress_bar, resolve_thread_count

ALL_REGISTERS = 2**31 - 1


@dataclass(frozen=True)
class RegisterFamily:
    """Multi-start hill climbing with successive halving, followed by iterated local search.

    Attributes:
        effort: Multiplies the sample sizes and the operation budget of the search.
    """

    effort: float = 1.0

    def __post_init__(self) -> None:
        checks.check_range("effort", self.effort, 0.01, 1000, closed=True)

    def fit_candidate(self, dataset: EncodedDataset, objective: Objective, options: FitOptions) -> Candidate:
        """Return the MAP model with its neighbors. The restrictions forbid all registers, then one, to read actions."""

        def fit_restricted_model(action_free_registers: int) -> AutomatonModel:
            best_rules, *_ = self._search_rules(dataset, objective, options, action_free_registers)
            return _build_model(best_rules, dataset, objective, options)

        best_rules, *neighbors = self._search_rules(dataset, objective, options, 0)
        model = _build_model(best_rules, dataset, objective, options)
        alternatives = [
            (_build_model(rules, dataset, objective, options), rules.log_posterior_gap) for rules in neighbors
        ]
        if not model.statistics.reads_actions:
            return Candidate(model, alternatives)
        return Candidate(model, alternatives, [partial(fit_restricted_model, count) for count in (ALL_REGISTERS, 1)])

    def _search_rules(
        self, dataset: EncodedDataset, objective: Objective, options: FitOptions, action_free_registers: int
    ) -> list[RegisterRules]:
        """Search a sample of `dataset`. The rules of the first `action_free_registers` registers ignore actions."""
        codebook = dataset.codebook
        max_states = min(options.max_states or MAX_STATE_LIMIT, find_state_limit(dataset) or MAX_STATE_LIMIT)
        counts = dataset.count_transitions(None, threads=options.threads)
        bin_counts = codebook.count_reward_bins(counts)
        # A state without the observation could not respect the actions that are unavailable with it.
        requires_observation = codebook.n_observations <= max_states and bool(
            codebook.infer_unavailable_actions(counts)[1].any()
        )
        sample = dataset.sample_batch(int(_core.MAX_SAMPLE_STEPS * self.effort), options.seed)
        with open_progress_bar("Searching", options.progress) as progress:
            results = _core.search_register_rules(
                sample,
                bin_counts,
                options.seed,
                self.effort,
                max_states,
                requires_observation,
                _get_max_time_index(dataset, objective),
                resolve_thread_count(options.threads),
                progress,
                action_free_registers,
            )
        return [RegisterRules(**fields, bin_counts=bin_counts) for fields in results]


def _build_model(
    rules: RegisterRules, dataset: EncodedDataset, objective: Objective, options: FitOptions
) -> AutomatonModel:
    max_time_index = _get_max_time_index(dataset, objective)
    counts = dataset.count_transitions(rules, max_time_index, options.threads)
    return AutomatonModel(AutomatonStatistics.from_rules(rules, dataset, counts, max_time_index), objective)


def _get_max_time_index(dataset: EncodedDataset, objective: Objective) -> int:
    return compute_max_time_index(dataset) if objective.has_horizon else 0
