"""RegORL (Algorithm 6.1)."""

import math
from collections.abc import Mapping

import numpy as np

from markovrep.automata import Automaton
from markovrep.episodes import Episodes, PartitionedEpisodes
from markovrep.episodes.episodes import require_steps
from markovrep.errors import InputError
from markovrep.estimation.evaluator import TargetPolicy
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.family import FitOptions
from markovrep.learning.methods import LearningMethod, Method
from markovrep.learning.state_merging.families import AdactFamily
from markovrep.learning.tabular.automaton_model import AutomatonModel
from markovrep.learning.tabular.planning import build_policy_with_fallback
from markovrep.learning.termination import encode_dataset
from markovrep.learning.transformation import markov_transform
from markovrep.offline.diagnostics.analysis import PolicyAnalysis
from markovrep.offline.diagnostics.assumptions import describe_assumptions
from markovrep.offline.pipeline import Pipeline
from markovrep.offline.published.solvers import SOLVERS, Solver
from markovrep.offline.result import Result
from markovrep.planning.objective import Objective
from markovrep.processes import Policy, Schedule
from markovrep.processes.policies.schedule import UNBOUNDED_STEP
from markovrep.support import checks
from markovrep.symbols import Label


def regorl(
    episodes: Episodes,
    epsilon: float,
    delta: float,
    *,
    solver: str | Solver = "subsampled-vi-lcb",
    method: Method = "adact-h",
    state_bound: int | None = None,
    seed: int = 0,
    max_states: int | None = None,
    threads: int | None = None,
    progress: bool = False,
    reads_rewards: bool = False,
    concentrability: float | None = None,
    family: tuple[int, int] | None = None,
    sketch_error: float | None = None,
) -> Result:
    """Learn an automaton from half of the episodes, and solve the Markov transformation of the other half.

    Args:
        episodes: The logged episodes.
        epsilon: The target accuracy.
        delta: The failure probability.
        solver: "subsampled-vi-lcb", "vi-lcb", "plug-in", or any `Solver`.
        method: The published learner: "adact-h", "adact-h-a", "language" or "sketch".
        state_bound: An upper bound on the true number of states. Defaults to 2 (AO)^H.
        seed: The random seed of the split and of the learner.
        max_states: The maximum number of automaton states. By default there is no limit.
        threads: The number of threads. Defaults to every core.
        progress: Whether to show a progress bar.
        reads_rewards: Whether the automaton's transitions depend on the reward.
        concentrability: For "adact-h-a", a bound on the concentrability coefficient. Defaults to 1.
        family: For "language", the indices (i, j) of the language family. Defaults to (3, 1).
        sketch_error: For "sketch", the additive error of the Count-Min sketch. Defaults to 0.01.

    Returns:
        A result whose policy is memoryless in the states that the solver does not decide. Its `value` and `to_mdp` use
        the first half, which is held out from the solver.

    Raises:
        InputError: If fewer than two episodes have steps, a setting is out of range or does not apply to `method`, or
            the solver returns an unknown action.
        LimitError: If the automaton exceeds `max_states`.
    """
    epsilon = checks.check_range("epsilon", epsilon)
    delta = checks.check_range("delta", delta, 0, 1)
    solve = solver if callable(solver) else SOLVERS[checks.check_choice("solver", solver, SOLVERS)]
    options = FitOptions(seed=seed, max_states=max_states, threads=threads, progress=progress)
    learning_method = LearningMethod.from_settings(
        method,
        options,
        reads_rewards=reads_rewards or None,
        epsilon=epsilon if method == "adact-h-a" else None,
        concentrability=concentrability,
        family=family,
        sketch_error=sketch_error,
    )
    learner = learning_method.families[0]
    if not isinstance(learner, AdactFamily):
        raise InputError(f'regorl needs one of the published methods; use learn for method="{method}"')

    source = PartitionedEpisodes.from_episodes(require_steps(episodes))
    dataset = encode_dataset(source)
    lengths = dataset.collect_batches().episodes.lengths
    if len(lengths) < 2:
        raise InputError("regorl splits the log in halves, so it needs at least two episodes with steps")
    halves = np.array_split(np.random.default_rng(seed).permutation(len(lengths)), 2)
    first_half, second_half = (
        dataset.transform_batches(EncodedBatch.select_prefixes, [half], [lengths[half]]) for half in halves
    )

    log_alphabet_size = math.log(dataset.codebook.n_actions * dataset.codebook.n_observations)
    log_state_bound = math.log(2) + episodes.horizon * log_alphabet_size
    if state_bound is not None:
        log_state_bound = math.log(checks.check_integer("state_bound", state_bound))
    automaton = learner.merge_states(first_half, options, math.log(delta / 4) - log_alphabet_size - log_state_bound)
    actions = solve(markov_transform(second_half.collect_batches().episodes, automaton), epsilon, delta / 2)

    objective = Objective(episodes.horizon)
    memoryless = AutomatonModel(AutomatonStatistics.from_automaton(automaton, second_half).memoryless, objective)
    policy = _build_policy(automaton, actions, memoryless.policy)
    notes = describe_assumptions(source, dataset, objective)
    notes.append("The estimates use only the half of the episodes that the solver did not see.")
    if not actions:
        notes.append("The solver had too little data to decide any state, so the policy acts without memory.")
    model = AutomatonModel(AutomatonStatistics.from_automaton(automaton, first_half), objective)
    return Result(
        policy=policy,
        method=f"regorl with {method}",
        objective=objective,
        log=source.summary(),
        notes=tuple(notes),
        _analysis=PolicyAnalysis(policy, TargetPolicy(policy), model, Pipeline(learning_method, objective)),
    )


def _build_policy(automaton: Automaton, action_by_state: Mapping[Label, Label], memoryless: Policy) -> Policy:
    if not isinstance(action_by_state, Mapping):
        raise InputError(f"the solver must return a dict from states to actions; got {type(action_by_state).__name__}")
    state_count = automaton.n_states
    is_decided = np.array([state in action_by_state for state in range(state_count)])
    states = np.flatnonzero(is_decided)
    actions = automaton.actions.encode_labels(action_by_state[state] for state in states.tolist())
    if (actions < 0).any():
        state = int(states[np.argmin(actions)])
        raise InputError(
            f"the solver chose {action_by_state[state]!r} in state {state}, which is not an action of the log"
        )
    fallback = memoryless.schedule
    schedule = Schedule.from_entries(
        state_count + fallback.n_states,
        np.append(states, state_count + fallback.entry_states),
        np.append(np.full(len(states), UNBOUNDED_STEP), fallback.last_steps),
        np.append(actions, fallback.actions),
    )
    return build_policy_with_fallback(automaton, schedule, is_decided, memoryless.automaton)
