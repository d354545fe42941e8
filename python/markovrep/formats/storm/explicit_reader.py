"""Reading the explicit files of Storm and PRISM: transitions (`.tra`), labels (`.lab`) and rewards.

The two tools use the same suffixes for different layouts. PRISM's files begin with counts, and Storm's do not.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from markovrep.formats.storm.checker_model import CheckerModel
from markovrep.formats.storm.line_table import TEXT_COLUMN, LineTable
from markovrep.formats.storm.transitions import ChoiceTransitions, build_label_masks
from markovrep.processes.mdp.model import MAX_STATE_ACTION_PAIRS
from markovrep.support.arrays import Bools, Floats, Ints, divide_or_default, factorize_rows, sum_by_group
from markovrep.support.text_files import FilePath

PRISM_TYPES = {2: "DTMC", 3: "MDP", 4: "POMDP"}  # by the number of counts in the header
PRISM_TYPE_COMMENT = r"(?i)^# ?Transitions ?\(([^)]*)\)"


class ExplicitHeader(NamedTuple):
    """The first line of a `.tra` file. Storm's declares only the model type."""

    model_type: str
    n_states: int | None = None
    n_choices: int | None = None
    n_transitions: int | None = None
    n_observations: int = 0

    @property
    def is_prism(self) -> bool:
        return self.n_states is not None

    @property
    def has_choices(self) -> bool:
        return self.model_type != "DTMC"


def read_explicit_model(path: FilePath, labels: FilePath | None, rewards: Sequence[FilePath]) -> CheckerModel:
    all_lines = LineTable.from_file(path)
    lines = all_lines.drop_comments("#")
    header_line = lines.frame["line"][0] if len(lines) else 0
    header = _parse_header(lines, comments=all_lines[:header_line])
    transitions, start_lines = _parse_transitions(lines, header)
    n_states = transitions.n_states
    total_rewards = np.zeros((n_states, transitions.n_choices))
    for file in rewards:
        total_rewards += _parse_rewards(LineTable.from_file(file).drop_comments("#"), transitions, header)
    label_masks = {} if labels is None else _parse_labels(LineTable.from_file(labels), n_states)
    if header.model_type != "POMDP":
        return transitions.build_model(total_rewards, label_masks)

    message = f"expected '- - state - observation', with a state below {n_states:,}"
    initial_states = start_lines.parse_indices("successor", n_states, message)
    sections = [(start_lines, initial_states), (transitions.lines, transitions.successors)]
    observations = _parse_observations(sections, n_states, header.n_observations)
    model = transitions.build_model(
        total_rewards, label_masks, observations, initial_states=initial_states if len(initial_states) else None
    )
    if np.count_nonzero(model.mdp.initial[observations == header.n_observations]) > 1:
        raise lines.make_error(0, "several initial states have no observation; add '- - state - observation' for each")
    return model


def _parse_header(lines: LineTable, comments: LineTable) -> ExplicitHeader:
    text = lines.get_text(0)
    is_prism = re.fullmatch(r"[0-9]{1,18}( [0-9]{1,18}){1,3}", text) is not None
    counts = [int(count) for count in text.split()] if is_prism else []
    model_type = PRISM_TYPES[len(counts)] if is_prism else text.upper()
    _validate_declared_type(comments, model_type)
    if not is_prism and model_type not in ("MDP", "DTMC"):
        raise lines.make_error(0, f"expected Storm's 'mdp' or 'dtmc', or PRISM's counts; got {text[:80]!r}")
    if is_prism and model_type == "DTMC":
        return ExplicitHeader(model_type, n_states=counts[0], n_transitions=counts[1])
    return ExplicitHeader(model_type, *counts)


def _parse_transitions(lines: LineTable, header: ExplicitHeader) -> tuple[ChoiceTransitions, LineTable]:
    """Return the transitions, and the lines `- - state - observation` that list a POMDP's initial states."""
    is_pomdp = header.model_type == "POMDP"
    value_fields = ("number", "observation", "action") if is_pomdp else ("number", "action")
    body = lines[1:].split_fields(*_get_index_fields(header.has_choices), *value_fields, keep_remainder=False)
    start_lines = body[:0]
    if is_pomdp:
        is_start_line = TEXT_COLUMN.str.starts_with("- ")
        start_lines = body.filter_lines(is_start_line)
        body = body.filter_lines(~is_start_line)
    if header.is_prism or not header.has_choices:
        _validate_action_names(body, header.model_type)

    def validate_count(name: str, declared: int | None, actual: int) -> None:
        # A POMDP's counts may include its lines for initial states.
        if declared not in (None, actual, actual + len(start_lines)):
            raise lines.make_error(0, f"the header declares {declared:,} {name}, but the file has {actual:,}")

    n_states = header.n_states
    state_limit = MAX_STATE_ACTION_PAIRS if n_states is None else n_states
    states, choices, successors = _parse_index_fields(body, header.has_choices, state_limit, value_name="probability")
    validate_count("transitions", header.n_transitions, len(body))
    if n_states is None:
        n_states = int(max(states.max(initial=0), successors.max(initial=0))) + 1
    transitions = ChoiceTransitions(
        lines=body,
        n_states=n_states,
        states=states,
        choices=choices,
        successors=successors,
        probabilities=body.parse_numbers("number", "the probability must be a decimal or a fraction"),
    )
    if header.n_choices is not None:
        validate_count("choices", header.n_choices, int(np.count_nonzero(np.bincount(transitions.rows))))
    return transitions, start_lines


def _validate_declared_type(comments: LineTable, model_type: str) -> None:
    """Check the type in PRISM's comment, which alone distinguishes a CTMC's rates from a DTMC's probabilities."""
    for row, text in enumerate(comments.frame["text"]):
        match = re.match(PRISM_TYPE_COMMENT, text)
        if match is None:
            continue
        declared_type = match[1].upper()
        if declared_type not in PRISM_TYPES.values():
            hint = "; export its embedded or uniformized DTMC" if declared_type == "CTMC" else ""
            message = f"the model type must be DTMC, MDP or POMDP; got {declared_type[:80]!r}{hint}"
            raise comments.make_error(row, message)
        if model_type in PRISM_TYPES.values() and declared_type != model_type:
            message = f"the comment declares the type {declared_type}, but the header is for the type {model_type}"
            raise comments.make_error(row, message)


def _validate_action_names(lines: LineTable, model_type: str) -> None:
    """Reject a number in the action column, which means that the row has the columns of another model type."""
    is_number = lines.frame["action"].cast(pl.Float64, strict=False).is_finite().fill_null(False)
    message = f"the row has too many numbers for the model type {model_type}; correct the row or the header"
    lines.reject_lines(is_number, message)


def _parse_observations(sections: list[tuple[LineTable, Ints]], n_states: int, n_observations: int) -> Ints:
    """Return each state's observation. Each section has lines, and the state that each line enters.

    Older PRISM versions list none for the initial state. A state that no line enters gets the index `n_observations`.
    """
    observations = np.full(n_states, n_observations)
    message = f"expected an observation below {n_observations:,} in the fifth column"
    columns = [lines.parse_indices("observation", n_observations, message) for lines, _ in sections]
    # Assigning in reverse order keeps the first line's observation, so that the error is reported at the later line.
    for (_, states), column in zip(sections[::-1], columns[::-1], strict=True):
        observations[states[::-1]] = column[::-1]
    for (lines, states), column in zip(sections, columns, strict=True):
        is_conflict = observations[states] != column
        lines.reject_lines(is_conflict, "an earlier line assigns the successor a different observation")
    return observations


def _get_index_fields(has_choices: bool) -> tuple[str, ...]:
    return ("state", "choice", "successor") if has_choices else ("state", "successor")


def _parse_index_fields(lines: LineTable, has_choices: bool, n_states: int, value_name: str) -> tuple[Ints, Ints, Ints]:
    """Return the states, choices and successors. `value_name` names the last field in error messages."""
    message = f"expected '{' '.join(_get_index_fields(has_choices))} {value_name}'"
    lines.reject_lines(lines.frame["number"].is_null(), message)
    state_limit = min(n_states, MAX_STATE_ACTION_PAIRS)
    state_message = f"{message}, with states below {n_states:,}" if n_states < MAX_STATE_ACTION_PAIRS else message
    states = lines.parse_indices("state", state_limit, state_message)
    successors = lines.parse_indices("successor", state_limit, state_message)
    choices = lines.parse_indices("choice", MAX_STATE_ACTION_PAIRS, message) if has_choices else np.zeros_like(states)
    return states, choices, successors


def _parse_rewards(lines: LineTable, transitions: ChoiceTransitions, header: ExplicitHeader) -> Floats:
    """Return the expected rewards, with shape (S, 1) for state rewards and (S, A) for transition rewards."""
    n_states = transitions.n_states
    if len(lines) == 0:
        raise lines.make_error(0, "the file lists no rewards; pass rewards=[] or remove the file")
    if header.is_prism:
        n_rewards = len(lines) - 1
        text = lines.get_text(0)
        if not re.fullmatch(rf"{n_states} ([0-9]+ )?{n_rewards}", text):
            expected = f"the model's {n_states} states first, and the file's {n_rewards} rewards last"
            raise lines.make_error(0, f"expected a line of counts, with {expected}; got {text[:80]!r}")
        lines = lines[1:]
    if lines.get_text(0).count(" ") <= 1:
        return _parse_state_rewards(lines, n_states)[:, None]
    return _parse_transition_rewards(lines, transitions, header.has_choices)


def _parse_state_rewards(lines: LineTable, n_states: int) -> Floats:
    lines = lines.split_fields("state", "number")
    states = lines.parse_indices("state", n_states, f"expected 'state reward', with states below {n_states:,}")
    _reject_duplicate_rewards(lines, states)
    return sum_by_group(states, lines.parse_numbers("number", "expected 'state reward'"), n_states)


def _parse_transition_rewards(lines: LineTable, transitions: ChoiceTransitions, has_choices: bool) -> Floats:
    n_states = transitions.n_states
    n_choices = transitions.n_choices
    lines = lines.split_fields(*_get_index_fields(has_choices), "number", "action", keep_remainder=False)
    _validate_action_names(lines, "MDP" if has_choices else "DTMC")
    states, choices, successors = _parse_index_fields(lines, has_choices, n_states, value_name="reward")
    rows = np.where(choices < n_choices, states * n_choices + choices, -1)

    # Join the rewards to the transitions on (row, successor).
    representatives, keys = factorize_rows(
        np.append(rows, transitions.rows), np.append(successors, transitions.successors)
    )
    reward_keys = keys[: len(rows)]
    transition_keys = keys[len(rows) :]
    transition_counts = np.bincount(transition_keys, minlength=len(representatives))
    lines.reject_lines(transition_counts[reward_keys] == 0, "the model has no such transition")
    _reject_duplicate_rewards(lines, reward_keys)
    values = lines.parse_numbers("number", "the reward must be a decimal or a fraction")
    transition_rewards = sum_by_group(reward_keys, values, len(representatives))[transition_keys]

    n_rows = n_states * n_choices
    row_probabilities = sum_by_group(transitions.rows, transitions.probabilities, n_rows)
    weighted_rewards = sum_by_group(transitions.rows, transitions.probabilities * transition_rewards, n_rows)
    return divide_or_default(weighted_rewards, row_probabilities).reshape(n_states, n_choices)


def _reject_duplicate_rewards(lines: LineTable, keys: Ints) -> None:
    lines.reject_lines(~pl.Series(keys).is_first_distinct(), "an earlier line already defines this reward")


def _parse_labels(lines: LineTable, n_states: int) -> dict[str, Bools]:
    lines = lines.filter_lines(TEXT_COLUMN != "")
    if lines.get_text(0).upper() == "#DECLARATION":
        end_rows = (lines.frame["text"].str.to_uppercase() == "#END").arg_true()
        if end_rows.is_empty():
            raise lines.make_error(0, "#DECLARATION has no #END")
        declared_names = {name: name for row in range(1, end_rows[0]) for name in lines.get_text(row).split()}
        body = lines[end_rows[0] + 1 :].split_fields("state", "labels")
    else:
        lines = lines.drop_comments("#")
        declaration = lines.get_text(0)
        if not re.fullmatch(r'( ?[0-9]+="[^"]*")+', declaration):
            raise lines.make_error(0, f'expected #DECLARATION, or PRISM\'s 0="init" ...; got {declaration[:80]!r}')
        declared_names = dict(re.findall(r'([0-9]+)="([^"]*)"', declaration))
        body = lines[1:].split_fields("state", "labels", separator=":")
        body = body.add_columns(state=pl.col("state").str.strip_chars())
    states = body.parse_indices("state", n_states, f"expected a state below {n_states:,}, and then its labels")
    return build_label_masks(body, states, n_states, declared_names)
