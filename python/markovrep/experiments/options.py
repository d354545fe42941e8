"""The experiments of Abel et al.'s appendix B."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from markovrep.abstraction import eigenoptions, noisy_options, option_fit, value_loss
from markovrep.agents import DelayedQ, DoubleQ, QLearning, RMax, Runs, Sarsa, train_seeds
from markovrep.agents.tabular import TabularAgent
from markovrep.domains import Problem, classic_four_rooms, hanoi, lava_maze, random_graph, taxi
from markovrep.experiments.results import CurvePanel, Findings
from markovrep.planning import evaluate, solve

DISCOUNT = 0.95
RANDOM_OPTION_COUNT = 2
AGENTS: dict[str, TabularAgent] = {
    "Q-learning": QLearning(),
    "Double Q": DoubleQ(0.05),
    "SARSA": Sarsa(),
    "R-MAX": RMax(2),
    "Delayed Q": DelayedQ(5, 0.005),  # the authors' margin of 0.1 is for initial values of 20; these are 1
}
TRAINING_GOALS = [(0, 0), (10, 0), (10, 10)]
TEST_GOALS = {
    "seen goals": TRAINING_GOALS,
    "friendly goals": [(1, 0), (0, 1), (9, 0), (10, 1), (9, 10), (10, 9)],
    "adversarial goals": [(2, 2), (8, 2), (2, 8), (8, 8)],
}

TrainingArguments = dict[str, Any]


def run_option_sets_experiment(seeds: int = 10, episodes: int = 500) -> Findings:
    """Train Double Q on Four Rooms, with one near-optimal option per room and up to four random ones."""
    problem = classic_four_rooms()
    variants = {f"{1 + count} per block": _build_option_arguments(problem, count) for count in range(5)}
    variants["primitives"] = {}
    return _summarize_runs({"Double Q": _train_variants(AGENTS["Double Q"], problem, variants, range(seeds), episodes)})


def run_learners_experiment(seeds: int = 10, episodes: int = 500) -> Findings:
    """Compare five learners on Four Rooms, with and without options (figure 3)."""
    problem = classic_four_rooms()
    variants = {"options": _build_option_arguments(problem), "primitives": {}}
    return _summarize_runs(
        {name: _train_variants(agent, problem, variants, range(seeds), episodes) for name, agent in AGENTS.items()}
    )


def run_single_task_experiment(seeds: int = 10, episodes: int = 500) -> Findings:
    """Compare value-preserving options with eigenoptions, on Random and Four Rooms (figure 4, top)."""
    graph = random_graph()
    rooms = classic_four_rooms()
    cases = [("Random", graph, "Q-learning"), ("Four Rooms", rooms, "Q-learning"), ("Four Rooms", rooms, "Delayed Q")]
    results = {}
    for title, problem, name in cases:
        variants = _build_variants(problem, _build_option_arguments(problem))
        results[f"{title}, {name}"] = _train_variants(AGENTS[name], problem, variants, range(seeds), episodes)
    return _summarize_runs(results)


def run_multitask_experiment(seeds: int = 50, episodes: int = 200) -> Findings:
    """Test options built for three corner goals on a random goal per seed (figure 4, bottom)."""
    training_tasks = [classic_four_rooms(goal=goal) for goal in TRAINING_GOALS]
    base_task = training_tasks[0]
    results = {}
    for title, goals in TEST_GOALS.items():
        goal_cells = {*TRAINING_GOALS, *goals}
        blocks = [
            str(cell) if cell in goal_cells else base_task.blocks.get_label(state)
            for state, cell in enumerate(base_task.mdp.states)
        ]
        option_sets = [noisy_options(task.mdp, blocks, discount=DISCOUNT) for task in training_tasks]
        options = {block: [option_set[block][0] for option_set in option_sets] for block in option_sets[0]}
        goal_indices = np.random.default_rng(0).integers(len(goals), size=seeds)
        goal_results = []
        for goal_index in np.unique(goal_indices):
            task = classic_four_rooms(goal=goals[goal_index])
            task_seeds = np.flatnonzero(goal_indices == goal_index).tolist()
            variants = _build_variants(task, {"blocks": blocks, "options": options})
            goal_results.append(_train_variants(QLearning(), task, variants, task_seeds, episodes, time_limit=50))
        results[title] = {
            name: Runs(run for result in goal_results for run in result[name]) for name in goal_results[0]
        }
    return _summarize_runs(results)


def run_value_loss_experiment() -> Findings:
    """Compare the optimal value with that of the best policy over noisy options (table 2)."""
    rows = []
    for name, problem, discount in (
        ("Four Rooms", classic_four_rooms(9), 0.99),
        ("Lava Maze", lava_maze(), 0.99),
        ("Random", random_graph(), 0.99),
        ("Hanoi", hanoi(), 0.95),
        ("Taxi", taxi(), 0.99),
    ):
        mdp = problem.mdp
        options = noisy_options(mdp, problem.blocks, discount=discount, decoys=RANDOM_OPTION_COUNT)
        loss = value_loss(mdp, problem.blocks, options, discount=discount)
        rows.append(
            {
                "domain": name,
                "optimum": solve(mdp, discount=discount, tol=1e-9).value,
                "with options": evaluate(mdp, loss.policy, discount=discount).value,
                "value loss": loss.upper,
                "bound": option_fit(mdp, problem.blocks, options, discount=discount).bound,
            }
        )
    return Findings(rows)


def _build_option_arguments(problem: Problem, random_option_count: int = RANDOM_OPTION_COUNT) -> TrainingArguments:
    return {
        "blocks": problem.blocks,
        "options": noisy_options(problem.mdp, problem.blocks, discount=DISCOUNT, decoys=random_option_count),
    }


def _build_variants(problem: Problem, option_arguments: TrainingArguments) -> dict[str, TrainingArguments]:
    return {
        "options": option_arguments,
        "primitives": {},
        "eigenoptions alone": {"options": eigenoptions(problem.mdp)},
        "eigenoptions and primitives": {"options": eigenoptions(problem.mdp, anywhere=False), "primitives": True},
    }


def _train_variants(
    agent: TabularAgent,
    problem: Problem,
    variants: dict[str, TrainingArguments],
    seeds: Iterable[int],
    episodes: int,
    *,
    time_limit: int | None = None,
) -> dict[str, Runs]:
    settings: TrainingArguments = {
        "seeds": list(seeds),
        "episodes": episodes,
        "discount": DISCOUNT,
        "time_limit": time_limit or problem.time_limit,
    }
    return {name: train_seeds(agent, problem.mdp, **settings, **arguments) for name, arguments in variants.items()}


def _summarize_runs(results: dict[str, dict[str, Runs]]) -> Findings:
    panels = [
        CurvePanel(title, {name: runs.curve("reward") for name, runs in runs_by_variant.items()})
        for title, runs_by_variant in results.items()
    ]
    rows = [
        {
            "setting": panel.title,
            "choices": name,
            "total reward": float(curve.mean[-1]),
            "95% within": float(curve.upper[-1] - curve.mean[-1]) if len(curve.samples) > 1 else None,
        }
        for panel in panels
        for name, curve in panel.curves.items()
    ]
    return Findings(rows, panels)
