"""The tabular experiments of section 3.6 of Cipollone's thesis, with its schedules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markovrep.abstraction import Level, train_levels
from markovrep.agents import DelayedQ, Linear, QLearning, Runs, train_seeds
from markovrep.agents.tabular import TabularAgent
from markovrep.domains import Problem, eight_rooms, four_rooms, two_rooms
from markovrep.experiments.results import CurvePanel, Findings
from markovrep.planning import solve

CHECKPOINT_INTERVAL = 1000
MAX_ABSTRACT_STEPS = 10_000
TARGET_VALUE_FRACTION = 0.95
FAST_DECAY_AGENT = QLearning(Linear(0.1, 0.02), Linear(1, 0))


def create_slow_decay_agent(
    steps: int, *, exploration_fraction: float = 2 / 3, alpha_range: tuple[float, float] = (0.05, 0.01)
) -> QLearning:
    """Return a Q-learning agent whose epsilon decays over `exploration_fraction` of `steps`, for any run length."""
    return QLearning(Linear(*alpha_range), Linear(1, 0.1, max(1, round(exploration_fraction * steps))))


@dataclass(frozen=True)
class ShapingExperiment:
    """A problem with a fixed budget of `steps` per run, which includes any training in the abstract MDP."""

    problem: Problem
    steps: int
    seeds: int
    time_limit: int | None = None

    def train_single_level(self, agent: TabularAgent, **shaping_arguments: Any) -> Runs:
        return train_seeds(
            agent, self.problem.mdp, seeds=self.seeds, steps=self.steps, **self._settings, **shaping_arguments
        )

    def train_two_levels(
        self, agent: TabularAgent, abstract_problem: Problem | None = None, *, invariant: bool = False
    ) -> Runs:
        abstract_problem = abstract_problem or self.problem.abstract
        abstract_steps = min(MAX_ABSTRACT_STEPS, self.steps // 2)
        ground_level = Level(
            self.problem.mdp, agent, steps=self.steps - abstract_steps, blocks=self.problem.blocks, **self._settings
        )
        abstract_level = Level(
            abstract_problem.mdp,
            FAST_DECAY_AGENT,
            steps=abstract_steps,
            discount=abstract_problem.discount,
            time_limit=abstract_problem.time_limit,
        )
        runs = train_levels([ground_level, abstract_level], seeds=self.seeds, invariant=invariant)[0]
        assert isinstance(runs, Runs)
        return runs

    def summarize_runs(self, title: str, runs_by_method: dict[str, Runs]) -> Findings:
        optimal_value = solve(self.problem.mdp, discount=self.problem.discount).value
        curves = {name: runs.curve() for name, runs in runs_by_method.items()}
        rows = []
        for name, curve in curves.items():
            steps_to_target = curve.first_reaching(TARGET_VALUE_FRACTION * optimal_value)
            median_steps = np.median(steps_to_target)
            rows.append(
                {
                    "domain": title,
                    "method": name,
                    "seeds reaching 95%": f"{np.isfinite(steps_to_target).sum()} of {len(steps_to_target)}",
                    "median steps": float(median_steps) if np.isfinite(median_steps) else None,
                    "final value": round(float(curve.mean[-1]), 4),
                    "optimum": round(optimal_value, 4),
                }
            )
        return Findings(rows, [CurvePanel(title, curves, optimal_value)])

    @property
    def _settings(self) -> dict[str, Any]:
        return {
            "discount": self.problem.discount,
            "time_limit": self.time_limit or self.problem.time_limit,
            "every": CHECKPOINT_INTERVAL,
        }


def run_navigation_experiment(seeds: int = 10, steps: int | None = None) -> Findings:
    """Compare Q-learning, Delayed Q-learning and shaping, on 4-rooms and 8-rooms (figure 3.5)."""
    eight_rooms_steps = steps or 300_000
    rows = []
    panels = []
    for title, problem, budget, agent, margin in (
        ("4-rooms", four_rooms(), steps or 60_000, FAST_DECAY_AGENT, 0.0002),
        ("8-rooms", eight_rooms(), eight_rooms_steps, create_slow_decay_agent(eight_rooms_steps), 0.0001),
    ):
        experiment = ShapingExperiment(problem, budget, seeds)
        runs_by_method = {
            "Q-learning": experiment.train_single_level(agent),
            "Delayed Q-learning": experiment.train_single_level(DelayedQ(15, margin)),
            "shaped": experiment.train_two_levels(agent),
        }
        summary = experiment.summarize_runs(title, runs_by_method)
        rows += summary.rows
        panels += summary.panels
    return Findings(rows, panels)


def run_invariance_experiment(seeds: int = 10, steps: int = 300_000) -> Findings:
    """Compare the thesis's shaping with return-invariant shaping (figure 3.6)."""
    experiment = ShapingExperiment(eight_rooms(), steps, seeds)
    agent = create_slow_decay_agent(steps)
    runs_by_method = {
        "shaped": experiment.train_two_levels(agent),
        "return-invariant": experiment.train_two_levels(agent, invariant=True),
    }
    summary = experiment.summarize_runs("8-rooms", runs_by_method)
    shaped_returns = {name: runs.curve("shaped-return") for name, runs in runs_by_method.items()}
    return Findings(summary.rows, [*summary.panels, CurvePanel("return with shaping rewards", shaped_returns)])


def run_faults_experiment(seeds: int = 10, steps: int = 410_000) -> Findings:
    """Compare shaping from abstract MDPs with zero, one and two false doors (figure 3.7)."""
    experiment = ShapingExperiment(eight_rooms(), steps, seeds, time_limit=100)
    agent = create_slow_decay_agent(steps, exploration_fraction=30 / 41)
    runs_by_method = {
        name: experiment.train_two_levels(agent, eight_rooms(faults=false_door_count).abstract)
        for false_door_count, name in enumerate(("correct", "one false door", "two false doors"))
    }
    return experiment.summarize_runs("8-rooms", runs_by_method)


def run_constant_rates_experiment(seeds: int = 10, steps: int = 290_000) -> Findings:
    """Train on 8-rooms with alpha = epsilon = 0.1, shaped by the exact values of the abstract MDPs."""
    experiment = ShapingExperiment(eight_rooms(), steps, seeds)
    potentials = [eight_rooms(faults=false_door_count).potential for false_door_count in range(3)]
    variants: dict[str, dict[str, Any]] = {
        "Q-learning": {},
        "shaped": {"potential": potentials[0]},
        "return-invariant": {"potential": potentials[0], "invariant": True},
        "one false door": {"potential": potentials[1]},
        "two false doors": {"potential": potentials[2]},
    }
    runs_by_method = {
        name: experiment.train_single_level(QLearning(), **arguments) for name, arguments in variants.items()
    }
    return experiment.summarize_runs("8-rooms", runs_by_method)


def run_doors_experiment(seeds: int = 10, steps: int = 130_000) -> Findings:
    """Train on the grid level of the two-rooms task, with and without shaping (section 3.6.3)."""
    experiment = ShapingExperiment(two_rooms(), steps, seeds)
    agent = create_slow_decay_agent(steps, exploration_fraction=9 / 13, alpha_range=(0.1, 0.05))
    runs_by_method = {"Q-learning": experiment.train_single_level(agent), "shaped": experiment.train_two_levels(agent)}
    return experiment.summarize_runs("two rooms", runs_by_method)
