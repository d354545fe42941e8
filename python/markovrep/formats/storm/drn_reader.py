"""Reading Storm's direct encoding, `.drn`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.formats.storm.checker_model import CheckerModel
from markovrep.formats.storm.line_table import TEXT_COLUMN, LineTable
from markovrep.formats.storm.transitions import ChoiceTransitions, build_label_masks
from markovrep.processes.mdp.model import MAX_STATE_ACTION_PAIRS
from markovrep.support.arrays import Floats, Ints

HEADER_FIELDS = ("type", "value_type", "parameters", "reward_models", "nr_states", "nr_choices")
STATE_PATTERN = (
    r"^state (?<state>[^ \[{]+)(?: ?\{(?<observation>[^}]*)\})?(?: ?\[(?<rewards>[^\]]*)\])?"
    r"(?: ?\{(?<trailing_observation>[^}]*)\})?(?: (?<labels>[^\[{!].*))?$"
)
ACTION_PATTERN = r"^action (?<action>[^\[]*[^\[ ])(?: ?\[(?<rewards>[^\]]*)\])?$"


class HeaderField(NamedTuple):
    row: int
    value: str


MISSING_FIELD = HeaderField(row=0, value="")
DrnHeader = dict[str, HeaderField]


def read_drn(all_lines: LineTable, reward_model: str | None, with_rewards: bool) -> CheckerModel:
    lines = all_lines.drop_comments("//")
    header, body_row = _parse_header(lines)
    model_type = header["type"].value.upper()
    is_state = TEXT_COLUMN.str.starts_with("state ")
    is_action = TEXT_COLUMN.str.starts_with("action ")
    # Each line belongs to the last state line and the last action line up to it, or to -1 if there is none.
    body = lines[body_row:].add_columns(
        state_index=is_state.cum_sum().cast(pl.Int64) - 1,
        action_index=is_action.cum_sum().cast(pl.Int64) - 1,
    )
    state_syntax = "state number {observation} [rewards] labels"
    state_lines = _extract_fields(body.filter_lines(is_state), STATE_PATTERN, state_syntax)
    action_lines = _extract_fields(body.filter_lines(is_action), ACTION_PATTERN, "action name [rewards]")
    for name, count in (("nr_states", len(state_lines)), ("nr_choices", len(action_lines))):
        field = header.get(name)
        if field is not None and field.value != str(count):
            raise lines.make_error(field.row, f"@{name} is {field.value[:80]!r}, but the file has {count:,}")
    states = _parse_states(state_lines)
    n_states = len(states)
    observations = _parse_observations(state_lines, model_type)
    action_states = action_lines.frame["state_index"].to_numpy()
    action_lines.reject_lines(action_states < 0, "an action must follow a state")
    choices = np.arange(len(action_states)) - np.searchsorted(action_states, action_states)
    if model_type == "DTMC":
        action_lines.reject_lines(choices > 0, "a state of a DTMC has one action; for several, use @type: MDP")
    transitions = _parse_transitions(body.filter_lines(~is_state & ~is_action), action_lines, choices, n_states)

    rewards = np.zeros((n_states, transitions.n_choices))
    if with_rewards:
        reward_lists = pl.concat([state_lines.frame["rewards"], action_lines.frame["rewards"]])
        model_names = _parse_reward_model_names(lines, header, reward_lists)
        model_index = _find_reward_model(lines, model_names, reward_model)
        rewards += _parse_rewards(state_lines, model_index, len(model_names))[:, None]
        rewards[action_states, choices] += _parse_rewards(action_lines, model_index, len(model_names))
    return transitions.build_model(rewards, build_label_masks(state_lines, states, n_states), observations)


def _parse_header(lines: LineTable) -> tuple[DrnHeader, int]:
    """Return the header fields, and the row after `@model`."""
    header: DrnHeader = {}
    name = ""
    row = 0
    while (text := lines.get_text(row)) != "@model":
        if text.startswith("@"):
            name, _, value = map(str.strip, text[1:].partition(":"))
            is_valid = name in HEADER_FIELDS
        else:  # a value may be on the line after its field's name
            value = text
            is_valid = text != "" and name in header and not header[name].value
        if not is_valid:
            raise lines.make_error(row, f"expected one of @{', @'.join(HEADER_FIELDS)} or @model; got {text[:80]!r}")
        header[name] = HeaderField(row, value)
        row += 1
    model_type = header.get("type", MISSING_FIELD)
    if model_type.value.upper() not in ("MDP", "DTMC", "POMDP"):
        raise lines.make_error(model_type.row, f"@type must be MDP, DTMC or POMDP; got {model_type.value[:80]!r}")
    parameters = header.get("parameters", MISSING_FIELD)
    if parameters.value:
        raise lines.make_error(parameters.row, "a model with parameters is not supported; instantiate them first")
    return header, row + 1


def _extract_fields(lines: LineTable, pattern: str, syntax: str) -> LineTable:
    """Add a column for each named group of `pattern`. The first word of `syntax` names a mandatory group."""
    lines = lines.add_columns(TEXT_COLUMN.str.extract_groups(pattern).struct.unnest())
    lines.reject_lines(lines.frame[syntax.split()[0]].is_null(), f"expected '{syntax}'")
    return lines


def _parse_states(lines: LineTable) -> Ints:
    states = lines.parse_indices("state", MAX_STATE_ACTION_PAIRS, "expected the state's index")
    lines.reject_lines(states != np.arange(len(lines)), "states must be listed in order, from 0")
    unquoted_labels = lines.frame["labels"].str.replace_all(r'"[^"]*"', "")
    lines.reject_lines(
        unquoted_labels.str.contains(r"[\[{]").fill_null(False),
        "the observation and the rewards must precede the labels, as in 'state 0 {1} [2] init'",
    )
    return states


def _parse_observations(lines: LineTable, model_type: str) -> Ints | None:
    lines = lines.add_columns(observation=pl.coalesce("observation", "trailing_observation").str.strip_chars())
    if model_type == "POMDP":
        message = "expected the state's observation, an integer in braces"
        return lines.parse_indices("observation", MAX_STATE_ACTION_PAIRS, message)
    lines.reject_lines(lines.frame["observation"].is_not_null(), "a model with observations requires @type: POMDP")
    return None


def _parse_transitions(lines: LineTable, action_lines: LineTable, choices: Ints, n_states: int) -> ChoiceTransitions:
    """Parse the lines `successor : probability`. `choices` has each action line's index within its state."""
    lines = lines.split_fields("successor", "number", separator=":")
    lines = lines.add_columns(pl.col("successor", "number").str.strip_chars())
    message = f"expected 'successor : probability', with states below {n_states:,}"
    successors = lines.parse_indices("successor", n_states, message)
    probabilities = lines.parse_numbers("number", message)
    action_indices = lines.frame["action_index"].to_numpy()
    states = lines.frame["state_index"].to_numpy()
    action_states = np.append(action_lines.frame["state_index"].to_numpy(), -1)  # the index -1 is always valid
    lines.reject_lines((action_indices < 0) | (action_states[action_indices] != states), "expected an action")
    transition_counts = np.bincount(action_indices, minlength=len(action_lines))
    action_lines.reject_lines(transition_counts == 0, "the action has no transition")
    action_names = action_lines.frame["action"].gather(action_indices)
    return ChoiceTransitions(
        lines=replace(lines, frame=lines.frame.with_columns(action_names)),
        n_states=n_states,
        states=states,
        choices=choices[action_indices],
        successors=successors,
        probabilities=probabilities,
    )


def _parse_reward_model_names(lines: LineTable, header: DrnHeader, reward_lists: pl.Series) -> list[str]:
    """Return the names of the reward models.

    Storm ends each name with a space, and one name may be empty. The length of the first of the `reward_lists`
    distinguishes an empty name from a redundant space.
    """
    field = header.get("reward_models", MISSING_FIELD)
    reward_lists = reward_lists.drop_nulls()
    nonempty_names = field.value.split()
    if reward_lists.is_empty():
        return nonempty_names
    if not field.value:
        return [""]
    names: list[str] = lines.frame["raw"][field.row].removesuffix(" ").split(" ")
    n_models = reward_lists[0].count(",") + 1
    return names if n_models == len(names) == len(nonempty_names) + 1 else nonempty_names


def _find_reward_model(lines: LineTable, model_names: list[str], reward_model: str | None) -> int:
    if reward_model is None and len(model_names) <= 1:
        return 0
    if reward_model not in model_names:
        raise InputError(f"{lines.path} has the reward models {model_names}; choose one with rewards= (--rewards)")
    return model_names.index(reward_model)


def _parse_rewards(lines: LineTable, model_index: int, n_declared_models: int) -> Floats:
    n_models = max(n_declared_models, 1)
    reward_lists = pl.col("rewards").str.split(",").list
    lines = lines.add_columns(
        number=reward_lists.get(model_index, null_on_oob=True).str.strip_chars().fill_null("0"),
        has_invalid_length=(reward_lists.len() != n_models).fill_null(False),
    )
    noun = "reward" if n_models == 1 else "rewards"
    lines.reject_lines(lines.frame["has_invalid_length"], f"expected {n_models} {noun} in the brackets")
    return lines.parse_numbers("number", "a reward must be a decimal or a fraction")
