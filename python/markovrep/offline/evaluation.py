"""Off-policy evaluation of a given policy."""

from dataclasses import replace
from functools import partial

import numpy as np

from markovrep.automata import START
from markovrep.episodes import Episodes, PartitionedEpisodes
from markovrep.episodes.alignment import align_labels
from markovrep.errors import InputError
from markovrep.estimation.evaluator import OffPolicyEvaluator, TargetPolicy
from markovrep.estimation.model_evaluation import ModelEvaluation
from markovrep.estimation.replay import compute_target_actions
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.family import FitOptions, FittedModel
from markovrep.learning.methods import DEFAULT_METHOD, LearningMethod
from markovrep.learning.tabular.automaton_model import AutomatonModel
from markovrep.learning.tabular.memoryless import improve_memoryless_policy
from markovrep.learning.tabular.model import TabularModel
from markovrep.learning.termination import encode_dataset, limit_objective
from markovrep.offline.diagnostics.states import find_shortest_histories
from markovrep.offline.pipeline import Pipeline
from markovrep.offline.value import LOW_COVERAGE_THRESHOLD, Estimate, Reliance, Value
from markovrep.planning.objective import Objective
from markovrep.processes import HistoryPolicy, Policy
from markovrep.support.arrays import sum_by_group
from markovrep.symbols.fields import format_names

MAX_LOW_COVERAGE_PAIRS = 10


def evaluate_offline(
    policy: HistoryPolicy,
    episodes: Episodes | PartitionedEpisodes,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    seed: int = 0,
    max_states: int | None = None,
    threads: int | None = None,
    progress: bool = False,
    effort: float = 1.0,
) -> Value:
    """Estimate the expected return of `policy` by off-policy evaluation.

    The mean is a cross-fitted, importance-weighted contrast with the logged returns. The interval also covers the
    doubly robust estimate. Both use the states that the default learner finds in `episodes`.

    If `learn` produced `policy` from the same `episodes`, the estimate allows for that. Any other policy must be
    independent of `episodes`; otherwise the estimate is biased upward.

    Args:
        policy: A deterministic policy with `start`, `action` and `update` methods and a hashable memory.
        episodes: Episodes logged by the behavior policy.
        horizon: The number of steps in the return. Defaults to the longest episode's length, or to infinite if
            `discount` is below 1.
        discount: The discount factor, in [0, 1]. Defaults to 1.
        seed: The random seed of the search for states.
        max_states: The limit with which `learn` produced `policy`, if any, for learning it again on each fold.
        threads: The number of threads for the search. Defaults to every core.
        progress: Whether to show a progress bar.
        effort: Multiplies the search's sample sizes and operation budget.

    Returns:
        The estimate with its 95% confidence interval, the behavior policy's return, and coverage diagnostics.

    Raises:
        InputError: If `episodes` has no steps, or contains none of the policy's actions.
        LimitError: If a user-defined policy reaches more than 500,000 distinct memory values.

    Examples:
        >>> import markovrep as mr
        >>> maze = mr.domains.t_maze(length=3)
        >>> behavior_policy = mr.domains.t_maze_logger(maze)
        >>> policy = mr.learn(maze.simulate(200, behavior_policy, seed=0)).policy
        >>> mr.evaluate_offline(policy, maze.simulate(500, behavior_policy, seed=1)).beats_log
        True
    """
    options = FitOptions(seed=seed, max_states=max_states, threads=threads, progress=progress)
    method = LearningMethod.from_settings(DEFAULT_METHOD, options, effort=effort)
    source = PartitionedEpisodes.from_episodes(episodes)
    if isinstance(policy, Policy):
        source = align_labels(source, policy.automaton.observations, policy.automaton.actions)
    objective = limit_objective(Objective.from_max_episode_length(source.horizon, horizon, discount), source)
    dataset = encode_dataset(source, objective)
    _validate_action_overlap(policy, dataset)
    pipeline = Pipeline(method, objective)
    target = TargetPolicy(policy)
    if isinstance(policy, Policy) and _is_learned_from(policy, dataset):
        statistics = AutomatonStatistics.from_automaton(policy.automaton, dataset, time_dependent=objective.has_horizon)
        model = AutomatonModel(statistics, objective)
        proxy_policy = None if model.policy.schedule.is_equal_to(policy.schedule) else model.policy
        target = replace(pipeline.create_target_policy(model), policy=policy, proxy_policy=proxy_policy)
    return estimate_policy_value(target, pipeline.fit_evaluation_model(dataset), objective)


def estimate_policy_value(target: TargetPolicy, evaluation_model: FittedModel, objective: Objective) -> Value:
    """Evaluate `target`, and the best memoryless policy for comparison, by the states of `evaluation_model`."""
    reads_rewards = not isinstance(target.policy, Policy) or target.policy.automaton.reward_bins is not None
    evaluator = OffPolicyEvaluator(evaluation_model, objective, with_rewards=reads_rewards)
    memoryless = AutomatonModel(evaluation_model.statistics.memoryless, objective)

    def replan_memoryless_policy(fold: int) -> Policy:
        policy = memoryless.refit_without_fold(fold).policy
        return improve_memoryless_policy(policy, evaluator.fold_models[fold], objective)

    memoryless_policy = improve_memoryless_policy(memoryless.policy, evaluator.model, objective)
    result, memoryless_result = evaluator.evaluate_policies(
        [target, TargetPolicy(memoryless_policy, replan_memoryless_policy)]
    )
    low_coverage_fraction, out_of_support_fraction, low_coverage_pairs = _measure_coverage(
        evaluator.model, result.model_evaluation
    )
    return Value(
        *result.value,
        logged=Estimate(*evaluator.behavior_return),
        memoryless=Estimate(*memoryless_result.value),
        gain=Estimate(*result.gain),
        thin_share=low_coverage_fraction,
        unknown_share=out_of_support_fraction,
        thin=low_coverage_pairs,
        contradicted=result.misspecification_detected,
        has_drift=result.has_drift,
        assumed_lag=result.assumed_lag,
    )


def _validate_action_overlap(policy: HistoryPolicy, dataset: EncodedDataset) -> None:
    if any(dataset.batches.map_batches(partial(_has_logged_action, policy=policy))):
        return
    codebook = dataset.codebook
    observation = codebook.observation_labels[int(dataset.episode_statistics.first_observation_counts.argmax())]
    action = policy.action(policy.start(observation))
    logged_actions = format_names(codebook.action_labels.labels)
    raise InputError(f"the log has none of the policy's actions, such as {action!r}; it has {logged_actions}")


def _has_logged_action(batch: EncodedBatch, policy: HistoryPolicy) -> bool:
    return bool((compute_target_actions(policy, batch) >= 0).any())


def _is_learned_from(policy: Policy, dataset: EncodedDataset) -> bool:
    """Compare the automaton's visit counts, a fingerprint of the data that it was learned from, with `dataset`."""
    automaton = policy.automaton
    codebook = dataset.codebook
    edges = automaton.edges
    if (
        (automaton.observations, automaton.actions) != (codebook.observation_labels, codebook.action_labels)
        or automaton.reward_bins not in (None, codebook.bins)
        or edges.visits[edges.sources == START].sum() != dataset.episode_statistics.n_episodes
    ):
        return False
    counts = dataset.count_transitions(automaton)
    takes_edge = (codebook.get_next_observations(counts) >= 0) & ~counts.terminated & (counts.states >= 0)
    visits = sum_by_group(counts.states[takes_edge], counts.counts[takes_edge], automaton.n_states)
    return bool((visits == sum_by_group(edges.sources - START, edges.visits, automaton.n_states + 1)[1:]).all())


def _measure_coverage(model: TabularModel, evaluation: ModelEvaluation) -> tuple[float, float, tuple[Reliance, ...]]:
    """Return the fractions of the occupancy with low coverage and outside the support, and the former's main pairs."""
    visits = evaluation.visits.reshape(model.counts.shape).sum(0)
    counts = model.counts.sum(0)
    total = float(visits.sum()) + evaluation.out_of_support_steps
    fractions = np.where(counts < LOW_COVERAGE_THRESHOLD, visits / total, 0)
    pair_count = min(MAX_LOW_COVERAGE_PAIRS, int((fractions > 1e-6).sum()))
    ranking = np.argsort(-fractions, axis=None, kind="stable")[:pair_count]
    histories = find_shortest_histories(model.automaton, 1) if pair_count else []
    pairs = tuple(
        Reliance(
            history=histories[state][0],
            action=model.automaton.actions[action],
            share=float(fractions[state, action]),
            n_logged=int(counts[state, action]),
        )
        for state, action in zip(*np.unravel_index(ranking, fractions.shape), strict=True)
    )
    return float(fractions.sum()), evaluation.out_of_support_steps / total, pairs
