"""Assignment of roles to the columns of a table, by name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markovrep.errors import InputError
from markovrep.symbols.fields import format_names, normalize_field_name

ColumnNames = str | Sequence[str] | None


@dataclass(frozen=True)
class Role:
    """How to find the columns of one role. Both patterns match normalized names.

    Attributes:
        synonym_pattern: Names that have the role by default.
        ambiguous_pattern: Names that may have the role. If no other column has it, the caller must pass the keyword.
        allows_compound: Whether the keyword may name several columns.
        empty_list_effect: What passing `[]` does, for error messages. None if the role is required.
    """

    synonym_pattern: str
    ambiguous_pattern: str = "(?!)"
    allows_compound: bool = True
    empty_list_effect: str | None = None


ROLES = {
    "episode": Role(
        "episodes|ep|(episode|ep|trajectory|traj)(id|idx|index|number|num|no)|trajectory|traj",
        empty_list_effect="split the table only at its end flags, if any",
    ),
    "step": Role("steps|t|timesteps?|step(id|idx|index|number|num|no)", empty_list_effect="keep the row order"),
    "observation": Role(
        "observations|obs|states?|context",
        ambiguous_pattern="(obs|state|current(obs|state)).*|o|s",
        empty_list_effect="read a bandit log, without observations",
    ),
    "action": Role("actions|act"),
    "reward": Role("rewards|rew", allows_compound=False),
    "terminated": Role(
        "(is)?(terminated|terminal|done)|terminals|terminations?|dones",
        ambiguous_pattern="(terminated|terminal|done).+|(is)?(finished|ended|last)|gameover",
        allows_compound=False,
        empty_list_effect="read the log without termination flags",
    ),
    "truncated": Role(
        "(is|timelimit.?)?truncated|trunc|truncations?|(is)?timeouts?",
        allows_compound=False,
        empty_list_effect="ignore truncation flags",
    ),
}
# Names, as `split_words` returns them, of numeric columns that may order the rows. A name that only contains "time" or
# "step" is usually that of a feature: reaction_time, stepTimeDeviation.
ORDER_NAME_PATTERN = (
    r"time|date|order|(trial|turn|round|frame|tick|seq|sequence)( (id|idx|index|number|num|no|nr))?"
    r"|(.* )?(timestamp|time stamp|ts|datetime|date time)( .*)?|time (s|ms|us|ns|sec|seconds)"
    r"|(event|log|sim|simulation|elapsed|unix|epoch|wall|start|end) (time|date)|(created|logged|occurred) at"
    r"|(global|env|episode) step|step (count|counter|nr|order|seq|(in|within|of) .*)"
)


@dataclass(frozen=True)
class LogColumns:
    """The column names of each role. The list of an absent role is empty."""

    episode: list[str]
    step: list[str]
    observation: list[str]
    action: list[str]
    reward: list[str]
    terminated: list[str]
    truncated: list[str]
    step_candidates: list[str]  # columns without a role, such as a timestamp, that may define the row order
    unused_names: list[str]
    named_roles: frozenset[str]  # the roles whose keyword was passed

    @property
    def used_names(self) -> list[str]:
        return list(dict.fromkeys(name for role in (*ROLES, "step_candidates") for name in getattr(self, role)))


def split_words(name: str) -> str:
    """Return the words of a snake_case or camelCase name, in lower case and separated by spaces."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def format_role_hint(role: str) -> str:
    effect = ROLES[role].empty_list_effect
    return f"Name the column with {role}=" + (f", or pass {role}=[] to {effect}" if effect else "")


def parse_column_keywords(**keywords: ColumnNames) -> dict[str, list[str]]:
    """Return the column names of each role whose keyword is not None."""
    named_columns = {}
    for role, value in keywords.items():
        if value is None:
            continue
        names = list(value) if isinstance(value, list | tuple) else [value]
        if not all(isinstance(name, str | int) and not isinstance(name, bool) for name in names):
            raise InputError(f"{role} must be a column name or a list of names; got {value!r}")
        if len(names) > 1 and not ROLES[role].allows_compound:
            raise InputError(f"{role} must name one column; got {value!r}")
        if not names and ROLES[role].empty_list_effect is None:
            raise InputError(f"{role} must name a column; got {value!r}")
        named_columns[role] = [str(name) for name in names]
    return named_columns


def is_log_column_name(name: str, named_columns: Mapping[str, list[str]]) -> bool:
    """Return whether `name` is in `named_columns` or has a role by default, which identifies a header row."""
    normalized = normalize_field_name(name)
    if any(normalized == normalize_field_name(other) for names in named_columns.values() for other in names):
        return True
    return any(re.fullmatch(rf"({role}|{ROLES[role].synonym_pattern})\d*", normalized) for role in ROLES)


def is_first_component_name(name: str) -> bool:
    """Return whether `name` is the first component of a compound label, even if there is no second one."""
    return name in ("observation_0", "action_0")


def assign_roles(source_name: str, names: list[str], named_columns: Mapping[str, list[str]]) -> LogColumns:
    """Assign roles to the columns `names` without reading any value. `episode` is empty if no name matches."""
    explicit = {
        role: [resolve_column_name(source_name, names, name, role) for name in requested_names]
        for role, requested_names in named_columns.items()
    }
    remaining_names = _exclude_assigned_names(names, explicit)
    inferred = {
        role: _find_default_columns(source_name, remaining_names, role) for role in ROLES if role not in explicit
    }
    for role in ("action", "reward"):
        if inferred.get(role) == []:
            raise InputError(
                f"{source_name} has no {role} column; its columns are {format_names(names)}. {format_role_hint(role)}"
            )
    for role in ("observation", "terminated"):
        ambiguous_names = _match_names(ROLES[role].ambiguous_pattern, remaining_names)
        if ambiguous_names and inferred.get(role) == []:
            raise InputError(
                f"{source_name} has no {role} column, but has {format_names(ambiguous_names)}. {format_role_hint(role)}"
            )
    unused_names = list(dict.fromkeys(_exclude_assigned_names(remaining_names, inferred)))
    order_names = [name for name in unused_names if re.fullmatch(ORDER_NAME_PATTERN, split_words(name))]
    return LogColumns(
        **explicit,
        **inferred,
        step_candidates=order_names if inferred.get("step") == [] else [],
        unused_names=unused_names,
        named_roles=frozenset(explicit),
    )


def resolve_column_name(source_name: str, names: list[str], requested_name: str, origin: str) -> str:
    """Return the one of `names` that equals `requested_name`, exactly or else after normalization.

    `origin` is what requested the column, such as a keyword, for error messages.
    """
    matches = [name for name in names if name == requested_name]
    if not matches:
        matches = [name for name in names if normalize_field_name(name) == normalize_field_name(requested_name)]
    if len(matches) == 1:
        return matches[0]
    prefix = f"{origin} names {requested_name!r}, but {source_name} has"
    if matches:
        raise InputError(f"{prefix} several such columns: {format_names(matches)}")
    raise InputError(f"{prefix} no such column; it has {format_names(names)}")


def _exclude_assigned_names(names: list[str], names_by_role: Mapping[str, list[str]]) -> list[str]:
    return [name for name in names if not any(name in assigned for assigned in names_by_role.values())]


def _match_names(pattern: str, names: list[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, normalize_field_name(name))]


def _find_default_columns(source_name: str, names: list[str], role: str) -> list[str]:
    """Return the columns of `role`, preferring its own name to a synonym, and one column to numbered components."""
    for pattern in (role, ROLES[role].synonym_pattern):
        matches = _match_names(pattern, names)
        if not matches and role in ("observation", "action"):
            component_pattern = rf"(?P<stem>{pattern})(?P<index>\d+)"
            matches = _match_names(component_pattern, names)
            components = [re.fullmatch(component_pattern, normalize_field_name(name)) for name in matches]
            stems = {component["stem"] for component in components if component}
            indices = {component["index"] for component in components if component}
            if len(stems) == 1 and len(indices) == len(matches):
                return sorted(matches, key=lambda name: int(re.sub(r"\D", "", name)))
        if len(matches) > 1:
            raise InputError(
                f"{source_name} has several columns that could be the {role}: {format_names(matches)}. "
                f"{format_role_hint(role)}"
            )
        if matches:
            return matches
    return []
