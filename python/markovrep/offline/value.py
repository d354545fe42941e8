"""An estimate of a policy's return, and its description in prose."""

import math
from dataclasses import dataclass

from markovrep.episodes.summary import format_count
from markovrep.symbols import Label, format_label

LOW_COVERAGE_THRESHOLD = 10
REPORTING_THRESHOLD = 0.005
MAX_NAMED_PAIRS = 3
MAX_HISTORY_WORDS = 13


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its 95% confidence interval.

    Attributes:
        mean: The point estimate.
        lower: The lower bound.
        upper: The upper bound.
    """

    mean: float
    lower: float
    upper: float

    def __str__(self) -> str:
        magnitude = max(abs(self.lower), abs(self.upper))
        if magnitude >= 1e12 or 0 < magnitude < 1e-5:
            format_spec = "z.4g"
        else:
            width = self.upper - self.lower
            scale = width if width > 1e-8 * magnitude else magnitude / 10 or 1
            format_spec = f"z,.{max(0, 2 - math.floor(math.log10(scale)))}f"
        mean, lower, upper = (format(value, format_spec) for value in (self.mean, self.lower, self.upper))
        return f"{mean} (95% interval {lower} to {upper})"


@dataclass(frozen=True)
class Reliance:
    """A state and action that the policy uses, and that has fewer than ten logged steps.

    Attributes:
        history: The shortest history that reaches the state, as alternating observations and actions.
        action: The action.
        share: The fraction of the policy's steps that take it there.
        n_logged: The number of logged steps that took it there.
    """

    history: tuple[Label, ...]
    action: Label
    share: float
    n_logged: int


@dataclass(frozen=True)
class Value(Estimate):
    """A policy's estimated expected return, with comparisons and diagnostics.

    Attributes:
        mean: The point estimate.
        lower: The lower bound of its 95% confidence interval.
        upper: The upper bound.
        logged: The expected return of the behavior policy.
        memoryless: The expected return of the best memoryless policy that was found.
        gain: The improvement over the behavior policy.
        thin_share: The fraction of the policy's steps whose state and action have fewer than ten logged steps.
        unknown_share: The fraction of its steps outside the support of the data.
        thin: The main contributors to `thin_share`.
        contradicted: Whether the logged rewards show that the model is misspecified, which widens the interval.
        has_drift: Whether the frequencies of the actions change over the order of the log.
        assumed_lag: If set, `beats_log` assumes that an action has no net harm after this many steps.
    """

    logged: Estimate
    memoryless: Estimate
    gain: Estimate
    thin_share: float
    unknown_share: float
    thin: tuple[Reliance, ...]
    contradicted: bool
    has_drift: bool
    assumed_lag: int | None

    @property
    def beats_log(self) -> bool:
        """Whether the improvement over the behavior policy is statistically significant."""
        return self.gain.lower > 0

    def get_labeled_estimates(self) -> dict[str, Estimate]:
        """Return the three estimated returns, by their labels in the summary."""
        estimate = Estimate(self.mean, self.lower, self.upper)
        return {"This policy": estimate, "The log": self.logged, "Best without memory": self.memoryless}

    def format_table(self) -> list[str]:
        """Return one line for each estimated return."""
        return [f"  {name:<21}{estimate}" for name, estimate in self.get_labeled_estimates().items()]

    def findings(self) -> list[str]:
        """Return the conclusions about the gain and the coverage, one paragraph each."""
        if self.beats_log:
            conclusion = "There is evidence of a gain over the log"
        elif self.gain.upper < 0:
            conclusion = "There is evidence that the policy has a lower expected return than the log"
        else:
            conclusion = "There is no evidence of a gain over the log"
        sentences = [f"{conclusion}: the difference is {self.gain}."]
        if self.assumed_lag is not None:
            sentences.append(
                f"That evidence counts each action's effect over {format_count(self.assumed_lag, 'step')}. "
                "The log shows no later harm, but is too small to rule it out."
            )
        if self.has_drift:
            sentences.append(
                "The frequencies of the logged actions drift over the order of the log, so their effects could be "
                "confounded with a trend in the rewards. The gain therefore compares only neighbouring episodes. If "
                "the log is not in the order of time, shuffle its episodes."
            )
        if self.contradicted:
            sentences.append(
                "The logged rewards contradict the learned model, so it misses something. "
                "The interval has been widened to cover both."
            )
        return sentences + self._describe_coverage()

    def __str__(self) -> str:
        return "\n".join([*self.format_table(), "", *self.findings()])

    def _describe_coverage(self) -> list[str]:
        sentences = []
        if self.unknown_share >= REPORTING_THRESHOLD:
            sentences.append(
                "The log lacks some of the policy's actions, or does not show what follows them, which leaves "
                f"{self.unknown_share:.0%} of its steps unknown."
            )
        if self.thin_share >= REPORTING_THRESHOLD:
            pairs = "; ".join(
                f"action {pair.action!r} after {format_history(pair.history)} "
                f"({format_count(pair.n_logged, 'logged step')})"
                for pair in self.thin[:MAX_NAMED_PAIRS]
            )
            sentences.append(
                f"The policy relies on little data (under {LOW_COVERAGE_THRESHOLD} logged steps) for "
                f"{self.thin_share:.0%} of its steps, mainly for {pairs}."
            )
        return sentences or [
            f"Nearly all of the policy's choices rest on at least {LOW_COVERAGE_THRESHOLD} logged steps."
        ]


def format_history(history: tuple[Label, ...]) -> str:
    """Format observations joined by arrows that hold the actions. The middle of a long history is omitted."""
    words = []
    for index, label in enumerate(history):
        if index % 2:
            words.append(f"-{format_label(label)}->")
        elif label is None:
            words.append("." if index else "start")
        else:
            words.append(format_label(label))
    return " ".join(words if len(words) <= MAX_HISTORY_WORDS else [*words[:5], "...", *words[-5:]])
