"""The result of learning a policy from a log."""

import textwrap
from dataclasses import dataclass
from os import PathLike

from markovrep.automata import Automaton
from markovrep.episodes import Summary
from markovrep.episodes.summary import format_count
from markovrep.errors import InputError
from markovrep.learning.methods import DEFAULT_METHOD
from markovrep.offline.diagnostics.analysis import PolicyAnalysis, SavedAnalysis
from markovrep.offline.diagnostics.learning_curve import LearningCurve, Likelihood
from markovrep.offline.diagnostics.states import State
from markovrep.offline.value import Value
from markovrep.planning.objective import Objective
from markovrep.processes import MDP, Policy


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A learned policy with its diagnostics. `print` shows a summary.

    `value`, `states`, `likelihood` and `learning_curve` are computed on first use.

    Attributes:
        policy: The learned policy.
        method: The name of the learning method.
        objective: The horizon and discount of the return.
        log: Summary statistics of the episodes.
        notes: The assumptions that were made about the log.
    """

    policy: Policy
    method: str
    objective: Objective
    log: Summary
    notes: tuple[str, ...]
    _analysis: PolicyAnalysis | SavedAnalysis

    @property
    def automaton(self) -> Automaton:
        """The policy's memory."""
        return self.policy.automaton

    @property
    def uses_memory(self) -> bool:
        """Whether the state depends on more than the last observation and the step."""
        return self.automaton.has_memory

    @property
    def value(self) -> Value:
        """The estimated return with a 95% interval, beside the behavior policy's and the best memoryless policy's."""
        return self._analysis.value

    @property
    def states(self) -> tuple[State, ...]:
        """For each state: its shortest histories, visits, actions and predictions."""
        return self._analysis.states

    @property
    def has_log(self) -> bool:
        """Whether the log is available. A loaded model has no `likelihood`, `learning_curve` or `to_mdp`."""
        return isinstance(self._analysis, PolicyAnalysis)

    @property
    def likelihood(self) -> Likelihood:
        """The likelihood of a held-out fifth of the log, with the memory learned from the rest and with none."""
        return self._require_log().likelihood

    @property
    def learning_curve(self) -> LearningCurve:
        """The results of learning from subsamples of growing size, which show whether more data would help."""
        return self._require_log().learning_curve

    def to_mdp(self) -> MDP:
        """Return the MDP on which the policy was planned.

        Its rewards include the planner's pessimism penalty, which is negligible for an action with many logged steps.
        `regorl` plans with its solver instead, so its MDP is that of the half of the episodes that is held out.

        Returns:
            An MDP over the automaton's states or, if the distributions depend on the step, over (step, state). A
            layered automaton's states are followed by those of its memoryless fallback.

        Raises:
            InputError: If the result was loaded from a file.
        """
        return self._require_log().model.to_mdp()

    def findings(self) -> list[str]:
        """Return the conclusions of the summary, one paragraph each."""
        states = format_count(self.automaton.n_states, "state")
        if self.uses_memory:
            memory = f"The policy uses memory: an automaton of {states} ({self.method})."
            if self.value.lower <= self.value.memoryless.mean:
                memory += " The log does not show clearly that memory raises the expected return."
        elif self.method == DEFAULT_METHOD:
            memory = f"Memory is not needed, as far as this log shows: the policy does without ({states})."
        else:
            memory = f"The policy has no memory: {self.method} found no histories to tell apart ({states})."
        return [memory, *self.value.findings(), *self.notes]

    def summary(self) -> str:
        """Return the text that `print` shows: the log's statistics, the estimates and the conclusions."""
        paragraphs = (textwrap.fill(paragraph, 100, break_on_hyphens=False) for paragraph in self.findings())
        estimates = [f"Estimated {self.objective}:", *self.value.format_table()]
        return "\n".join([str(self.log), "", *estimates, "", *paragraphs])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the policy, `value` and `states`, but not the log, for `markovrep.load` to read.

        Args:
            path: The output file, which is replaced atomically.

        Raises:
            InputError: If the file cannot be written, or a label has a type that cannot be stored.
        """
        from markovrep.formats.archive.models import save_result

        save_result(self, path)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page with the summary, drawing, states, likelihood and learning curve.

        Args:
            path: The output file, which is replaced atomically.

        Raises:
            InputError: If the file cannot be written.
        """
        from markovrep.reports.html_report import write_report

        write_report(self, path)

    def draw(self) -> str:
        """Return the automaton as SVG, with the policy's actions."""
        from markovrep.reports.automaton_svg import render_automaton

        return render_automaton(self.automaton, self.states)

    def _repr_html_(self) -> str:
        from markovrep.reports.html_report import render_notebook_html

        return render_notebook_html(self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"Result({self.method!r}, {format_count(self.automaton.n_states, 'state')}, {self.objective})"

    def _require_log(self) -> PolicyAnalysis:
        if not isinstance(self._analysis, PolicyAnalysis):
            raise InputError("a saved model does not hold its log; learn from it again for its MDP or held-out tests")
        return self._analysis
