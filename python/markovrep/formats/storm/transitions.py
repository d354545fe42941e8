"""Transitions listed by state and choice, the representation common to the model checkers' formats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from markovrep.errors import LimitError
from markovrep.formats.storm.checker_model import CheckerModel
from markovrep.formats.storm.line_table import LineTable
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.mdp.validation import TransitionRowError
from markovrep.support.arrays import Array, Bools, Floats, Ints

MAX_PAIRS_PER_TRANSITION = 64  # state-action pairs, in a model that has more than SMALL_MODEL_THRESHOLD of them
SMALL_MODEL_THRESHOLD = 2**24
MAX_LABEL_CELLS = 2**30  # labels times states
MAX_DEADLOCKS = 2**20  # in a model that has fewer transitions than this
UNNAMED_PATTERN = r"^(__NOLABEL__|[0-9]+)$"
# In a POMDP, a numeric name identifies the action and may differ from the choice's index.
POMDP_UNNAMED_PATTERN = r"^__NOLABEL__$"


@dataclass(frozen=True)
class ChoiceTransitions:
    """One transition for each of the `lines`, whose column `action` may name the choice."""

    lines: LineTable
    n_states: int
    states: Ints
    choices: Ints
    successors: Ints
    probabilities: Floats

    def __post_init__(self) -> None:
        if len(self.lines) == 0:
            raise self.lines.make_error(0, "the model has no transitions")
        self.lines.reject_lines(self.probabilities < 0, "a probability cannot be negative")
        # Checked before any array of the declared size is allocated.
        if self.n_states > len(self.lines) + max(MAX_DEADLOCKS, len(self.lines)):
            raise LimitError(
                f"{self.lines.path} has {self.n_states:,} states and only {len(self.lines):,} transitions; "
                "number the states consecutively from 0"
            )
        if self.n_states * self.n_choices > max(SMALL_MODEL_THRESHOLD, MAX_PAIRS_PER_TRANSITION * len(self.lines)):
            raise LimitError(
                f"{self.lines.path}: a state has {self.n_choices:,} choices, and a table of that width for all "
                f"{self.n_states:,} states would be nearly empty"
            )

    @cached_property
    def n_choices(self) -> int:
        return int(self.choices.max()) + 1

    @cached_property
    def rows(self) -> Ints:
        return self.states * self.n_choices + self.choices

    def build_model(
        self,
        rewards: Floats,
        labels: dict[str, Bools],
        observations: Ints | None = None,
        initial_states: Ints | None = None,
    ) -> CheckerModel:
        """Build the model. As in Storm and PRISM, a state with no transition gets a self-loop.

        The initial distribution is uniform over the label `init`, or else over `initial_states`, or else is state 0.
        """
        available = np.zeros((self.n_states, self.n_choices), np.bool_)
        available.flat[self.rows] = True
        (deadlocks,) = np.nonzero(np.bincount(self.states, minlength=self.n_states) == 0)
        is_initial = labels.get("init", np.zeros(self.n_states, np.bool_)).copy()
        if not is_initial.any():
            if initial_states is None and 0 in deadlocks[:1] and 0 not in self.successors:
                raise self.lines.make_error(
                    0, "the default initial state 0 is in no transition; number the states from 0, or label one init"
                )
            is_initial[0 if initial_states is None else initial_states] = True
        rows = self.rows
        successors = self.successors
        probabilities = self.probabilities
        if len(deadlocks):
            available[deadlocks, 0] = True
            rows = np.append(rows, deadlocks * self.n_choices)
            successors = np.append(successors, deadlocks)
            probabilities = np.append(probabilities, np.ones(len(deadlocks)))
        codes, names = self._encode_choice_names(UNNAMED_PATTERN)
        try:
            mdp = assemble_mdp(
                rows,
                successors,
                probabilities,
                rewards=np.where(available, rewards, -np.inf),
                initial=is_initial / is_initial.sum(),
                names=NameTable(labels=labels, choice_codes=codes, choice_names=names),
                rows_sum_to_one=True,
            )
        except TransitionRowError as error:
            raise self.lines.make_error(int(np.argmax(self.rows == error.row)), error) from None
        if observations is not None:
            codes, names = self._encode_choice_names(POMDP_UNNAMED_PATTERN)
        return CheckerModel(
            path=self.lines.path,
            mdp=mdp,
            deadlocks=deadlocks,
            observations=observations,
            choice_name_codes=codes,
            choice_names=names,
        )

    def _encode_choice_names(self, unnamed_pattern: str) -> tuple[Array | None, tuple[str, ...]]:
        actions = self.lines.frame["action"]
        distinct = actions.drop_nulls().unique(maintain_order=True)
        distinct = distinct.filter(~distinct.str.contains(unnamed_pattern))
        if distinct.is_empty():
            return None, ()
        codes: Array = np.full((self.n_states, self.n_choices), -1, np.int32)
        codes.flat[self.rows] = actions.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.Int32).fill_null(-1)
        return codes, tuple(distinct)


def build_label_masks(
    lines: LineTable, states: Ints, n_states: int, declared_names: dict[str, str] | None = None
) -> dict[str, Bools]:
    """Return a state mask for each label in the column `labels`. `declared_names` maps each valid token to a name."""
    tokens = lines.frame.select(row=pl.int_range(pl.len()), label=pl.col("labels").str.extract_all(r'"[^"]*"|\S+'))
    groups = tokens.explode("label").drop_nulls().group_by("label", maintain_order=True).agg("row")
    names = {label: label.strip('"') for label in groups["label"]} if declared_names is None else declared_names
    if len(names) * n_states > MAX_LABEL_CELLS:
        raise LimitError(
            f"{lines.path}: {len(names):,} labels by {n_states:,} states exceed the limit of {MAX_LABEL_CELLS:,} cells"
        )
    masks = {name: np.zeros(n_states, np.bool_) for name in names.values()}
    for label, rows in zip(groups["label"], groups["row"], strict=True):
        if label not in names:
            raise lines.make_error(rows[0], f"the label {label!r} is not declared")
        masks[names[label]][states[rows.to_numpy()]] = True
    return masks
