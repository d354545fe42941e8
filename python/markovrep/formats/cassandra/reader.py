"""Reading Cassandra's `.POMDP` and `.MDP` files."""

import math
import re
from dataclasses import replace

import numpy as np

from markovrep.errors import InputError, LimitError
from markovrep.formats.cassandra.annotations import Annotations
from markovrep.formats.cassandra.tokens import NUMBER_PATTERN, TokenStream, parse_finite_numbers
from markovrep.formats.cassandra.wildcard_table import WILDCARD, WildcardTable
from markovrep.processes import MDP, POMDP
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.mdp.validation import TransitionRowError
from markovrep.processes.pomdp.construction import (
    MAX_POMDP_OUTCOMES,
    LatentTransitions,
    assemble_pomdp,
    validate_sensor_size,
)
from markovrep.processes.pomdp.model import replace_outcome_rewards
from markovrep.support.arrays import Array, Floats, sum_by_group
from markovrep.support.text_files import FilePath, read_text
from markovrep.symbols import Alphabet

SET_NAMES = ("states", "actions", "observations")
TABLE_AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}
KEYWORDS = (*SET_NAMES, *TABLE_AXES, "discount", "values", "start")
MIN_BATCH_ENTRIES = 32
MAX_BATCH_ENTRIES = 1 << 15
INDEX_PATTERN = re.compile(r"[0-9]{1,18}")


class CassandraFile:
    """A parsed file, from which an MDP or a POMDP can be built."""

    def __init__(self, path: FilePath) -> None:
        text = read_text(path, errors="replace")  # comments in old files use arbitrary encodings
        self.tokens = TokenStream(path, text)
        self.annotations = Annotations(path, text)
        self.sizes: dict[str, int] = {}
        self.name_indices: dict[str, dict[str, int]] = {}
        self.tables: dict[str, WildcardTable] = {}
        self.discount: float | None = None
        self.is_cost = False
        self._initial_distribution: Floats | None = None
        self._alphabets: dict[str, Alphabet] = {}
        self._declared_keywords: set[str] = set()
        self._next_batch_position = 0
        try:
            while self.tokens.peek_token():
                self._read_entry()
            self._initialize_tables()
        except LimitError as error:
            raise LimitError(str(self.tokens.make_error(error, self.tokens.position - 1))) from None

    @property
    def is_mdp(self) -> bool:
        return "observations" not in self.sizes

    def build_mdp(self) -> MDP:
        if not self.is_mdp:
            return self.build_pomdp().to_mdp()
        transitions, mdp = self._build_transitions()
        weighted_rewards = transitions.probabilities * transitions.rewards
        expected_rewards = sum_by_group(transitions.rows, weighted_rewards, mdp.rewards.size)
        return replace(mdp, rewards=expected_rewards.reshape(mdp.rewards.shape), discount=self.discount)

    def build_pomdp(self) -> POMDP:
        transitions, mdp = self._build_transitions()
        try:
            sensor = self._build_sensor()
            alphabets = (
                self._get_alphabet("states"),
                self._get_alphabet("actions"),
                self._get_alphabet("states" if self.is_mdp else "observations"),
            )
            pomdp = assemble_pomdp(transitions, sensor, mdp.initial, self.is_mdp, alphabets)
        except LimitError as error:
            raise LimitError(f"{self.tokens.path}: {error}") from None
        except TransitionRowError as error:
            raise self._make_row_error("o", error) from None
        if not self.is_mdp:
            outcomes = pomdp.joint.outcomes
            count = outcomes.n_transitions
            states, actions = np.divmod(outcomes.rows[:count], self.sizes["actions"])
            rewards = self._look_up_rewards(actions, states, outcomes.targets[:count], outcomes.observations[:count])
            pomdp = replace_outcome_rewards(pomdp, np.append(rewards, outcomes.rewards[outcomes.initial_entries]))
        return replace(pomdp, discount=self.discount, horizon=self.annotations.parse_horizon())

    def _build_sensor(self) -> Floats:
        if self.is_mdp:
            n_states = self.sizes["states"]
            validate_sensor_size(1, n_states, n_states)
            return np.eye(n_states)[None]
        table = self.tables["o"]
        sensor = np.zeros(table.shape)
        cells = table.compute_support()
        sensor[cells] = table.look_up_values(*cells)
        return sensor

    def _build_transitions(self) -> tuple[LatentTransitions, MDP]:
        """Return the transitions, which have their rewards only for an MDP's file, and the MDP with zero rewards."""
        n_states = self.sizes["states"]
        n_actions = self.sizes["actions"]
        try:
            actions, states, successors = self.tables["t"].compute_support()
            probabilities = self.tables["t"].look_up_values(actions, states, successors)
            rows = states * n_actions + actions
            # This comes first, so that a file with large sizes and few entries fails before a large allocation.
            self._validate_rows_nonempty(rows[probabilities != 0])
            names = NameTable(self._get_alphabet("states"), self._get_alphabet("actions"))
            mdp = assemble_mdp(
                rows,
                successors,
                probabilities,
                rewards=np.zeros((n_states, n_actions)),
                initial=self._get_initial_distribution(),
                names=names,
                rows_sum_to_one=True,
            )
        except LimitError as error:
            raise LimitError(f"{self.tokens.path}: {error}") from None
        except TransitionRowError as error:
            raise self._make_row_error("t", error) from None
        transitions = LatentTransitions.from_mdp(mdp)
        if self.is_mdp:
            states, actions = np.divmod(transitions.rows, n_actions)
            rewards = self._look_up_rewards(actions, states, transitions.targets, np.zeros_like(states))
            transitions = transitions._replace(rewards=rewards)
        return transitions, mdp

    def _validate_rows_nonempty(self, entry_rows: Array) -> None:
        """Raise `TransitionRowError` for the first state-action row that does not occur in `entry_rows`."""
        n_actions = self.sizes["actions"]
        nonempty_rows = np.unique(entry_rows)
        if len(nonempty_rows) < self.sizes["states"] * n_actions:
            follows_gap = nonempty_rows != np.arange(len(nonempty_rows))
            empty_row = int(np.argmax(np.append(follows_gap, True)))
            state, action = divmod(empty_row, n_actions)
            pair = f"state {self._get_name('states', state)!r}, action {self._get_name('actions', action)!r}"
            raise TransitionRowError(f"{pair} has no transition", empty_row)

    def _look_up_rewards(self, *cells: Array) -> Floats:
        values = self.tables["r"].look_up_values(*cells)
        return 0 - values if self.is_cost else values  # unary minus would produce -0.0

    def _make_row_error(self, table_name: str, error: TransitionRowError) -> InputError:
        state, action = divmod(error.row, self.sizes["actions"])
        return self.tokens.make_error(error, self.tables[table_name].find_last_position(action, state))

    def _get_name(self, set_name: str, index: int) -> str | int:
        return list(self.name_indices[set_name])[index] if self.name_indices[set_name] else index

    def _get_alphabet(self, set_name: str) -> Alphabet:
        if set_name not in self._alphabets:
            labels = tuple(self.name_indices[set_name]) or self.annotations.parse_labels(set_name, self.sizes[set_name])
            self._alphabets[set_name] = Alphabet(labels)
        return self._alphabets[set_name]

    def _get_initial_distribution(self) -> Floats:
        if self._initial_distribution is None:
            self._initial_distribution = self.annotations.parse_start(self.sizes["states"])
        return self._initial_distribution

    def _read_entry(self) -> None:
        tokens = self.tokens
        position = tokens.position
        keyword = tokens.peek_token().lower()
        if keyword not in KEYWORDS:
            hint = ", not another number" if NUMBER_PATTERN.fullmatch(keyword) else ""
            raise tokens.make_unexpected_token_error(f"an entry such as 'states:' or 'T:'{hint}")
        tokens.read_token()
        modifier = ""
        if keyword == "start" and tokens.peek_token().lower() in ("include", "exclude"):
            modifier = tokens.read_token().lower()
        if not tokens.accept_token(":"):
            raise tokens.make_unexpected_token_error("':'")
        if keyword in TABLE_AXES:
            self._read_table_entry(keyword, position)
        else:
            self._read_declaration(keyword, modifier, position)

    def _read_declaration(self, keyword: str, modifier: str, position: int) -> None:
        tokens = self.tokens
        if keyword in self._declared_keywords or (self.tables and keyword in (*SET_NAMES, "start")):
            raise tokens.make_error(f"'{keyword}:' must occur at most once, before the first T:, O: or R:", position)
        self._declared_keywords.add(keyword)
        if keyword == "discount":
            discount = tokens.read_number()
            if not 0 <= discount <= 1:
                raise tokens.make_error(f"the discount must be from 0 to 1; got {discount:g}", position)
            self.discount = discount
        elif keyword == "values":
            value_type = tokens.peek_token().lower().removesuffix("s")
            if value_type not in ("reward", "cost"):
                raise tokens.make_unexpected_token_error("'reward' or 'cost'")
            self.is_cost = value_type == "cost"
            tokens.read_token()
        elif keyword == "start":
            self._read_start(modifier, position)
        else:
            self._read_set(keyword, position)

    def _read_set(self, set_name: str, position: int) -> None:
        """Read the size of the set, or the names of its elements."""
        items = self.tokens.read_until_next_entry()
        if len(items) == 1 and NUMBER_PATTERN.fullmatch(items[0]):
            count = items[0]
            if re.fullmatch("[0-9]+", count) and (len(count) > 18 or int(count) > MAX_POMDP_OUTCOMES):
                raise LimitError(f"{count[:40]} {set_name} exceed the limit of {MAX_POMDP_OUTCOMES:,}")
            self.name_indices[set_name] = {}
            self.sizes[set_name] = int(count) if INDEX_PATTERN.fullmatch(count) else 0
        else:
            self.name_indices[set_name] = {name: index for index, name in enumerate(items)}
            self.sizes[set_name] = len(self.name_indices[set_name])
        if self.sizes[set_name] < max(len(items), 1) or "*" in items:
            raise self.tokens.make_error(f"expected the number of {set_name}, or a distinct name for each", position)
        validate_sensor_size(*self._get_table_shape("o"))

    def _read_start(self, modifier: str, position: int) -> None:
        """Read `uniform`, a probability vector, or a list of states, which `modifier` may include or exclude."""
        tokens = self.tokens
        if "states" not in self.sizes:
            raise tokens.make_error("'start:' must come after 'states:'", position)
        n_states = self.sizes["states"]
        first_item_position = tokens.position
        items = tokens.read_until_next_entry()
        tokens.position = first_item_position
        may_be_keyword = len(items) == 1 and items[0] not in self.name_indices["states"]
        if not modifier and may_be_keyword and tokens.accept_token("uniform"):
            return
        is_index = len(items) == 1 and INDEX_PATTERN.fullmatch(items[0]) and (n_states > 1 or items[0] == "0")
        if not modifier and not is_index and (not items or NUMBER_PATTERN.fullmatch(items[0])):
            distribution = tokens.read_numbers(n_states)
        else:
            distribution = np.zeros(n_states)
            for _ in items:
                state = self._read_index("states")
                distribution[slice(None) if state == WILDCARD else state] = 1
            if modifier == "exclude":
                distribution = 1 - distribution
            distribution /= max(distribution.sum(), 1)
        try:
            self._initial_distribution = parse_initial_distribution(distribution, NameTable(), n_states)
        except InputError as error:
            raise tokens.make_error(error, position) from None

    def _get_table_shape(self, table_name: str) -> list[int]:
        return [self.sizes.get(set_name, 1) for set_name in TABLE_AXES[table_name]]

    def _initialize_tables(self) -> None:
        for set_name in ("states", "actions"):
            if set_name not in self.sizes:
                raise self.tokens.make_error(f"expected '{set_name}:' before this point")
        if not self.tables:
            self.tables = {name: WildcardTable(*self._get_table_shape(name)) for name in TABLE_AXES}

    def _parse_index(self, set_name: str, token: str) -> int | None:
        """Return the index that `token` denotes as a wildcard, a name or a number, or `None` if it is invalid."""
        index = WILDCARD if token == "*" else self.name_indices.get(set_name, {}).get(token)
        if index is None and INDEX_PATTERN.fullmatch(token) and int(token) < self.sizes.get(set_name, 0):
            return int(token)
        return index

    def _read_index(self, set_name: str) -> int:
        index = self._parse_index(set_name, self.tokens.peek_token())
        if index is None:
            size = self.sizes.get(set_name, 0)
            raise self.tokens.make_unexpected_token_error(f"one of the {size:,} {set_name}, or '*'")
        self.tokens.position += 1
        return index

    def _read_entry_batches(self, table_name: str, axes: tuple[str, ...]) -> None:
        """Read the following scalar entries that index the same `axes`, in vectorized batches of doubling size.

        A batch that contains any other token is left to `_read_entry`, which parses it or reports the error.
        """
        tokens = self.tokens
        if tokens.position < self._next_batch_position:
            return
        entry_width = 2 * len(axes) + 2  # the keyword, a colon and an index per axis, and the value
        batch_size = MIN_BATCH_ENTRIES
        while columns := tokens.peek_columns(batch_size, entry_width):
            if set(columns[0]) != {table_name.upper()} or any(set(colons) != {":"} for colons in columns[1:-1:2]):
                break
            indices = []
            for set_name, texts in zip(axes, columns[2:-1:2], strict=True):
                index_by_text = {text: self._parse_index(set_name, text) for text in set(texts)}
                indices.append(list(map(index_by_text.get, texts)))
            values = parse_finite_numbers(columns[-1])
            if values is None or any(None in column for column in indices):
                break
            positions = tokens.position + entry_width * np.arange(batch_size)
            self.tables[table_name].set_entries(positions, np.array(indices), values)
            tokens.position += entry_width * batch_size
            batch_size = min(2 * batch_size, MAX_BATCH_ENTRIES)
        if batch_size == MIN_BATCH_ENTRIES:  # the first batch failed, so do not retry within its tokens
            self._next_batch_position = tokens.position + entry_width * batch_size

    def _read_table_entry(self, table_name: str, position: int) -> None:
        if not self.tables:
            self._initialize_tables()
        tokens = self.tokens
        table = self.tables[table_name]
        axes = TABLE_AXES[table_name]
        if table_name == "o" and self.is_mdp:
            raise tokens.make_error("'O:' requires a preceding 'observations:'", position)
        index = [self._read_index("actions")]
        while len(index) < len(axes) and tokens.accept_token(":"):
            index.append(self._read_index(axes[len(index)]))
        # In an MDP, the observation axis of the rewards has size 1 and may be omitted.
        shape = table.shape[len(index) : 3 if self.is_mdp else None]
        if not shape:
            table.set_entry(position, index, tokens.read_number())
            self._read_entry_batches(table_name, axes[: len(index)])
        elif len(shape) > 2:
            raise tokens.make_unexpected_token_error("':' and a state")
        elif table_name != "r" and tokens.accept_token("uniform"):
            table.set_entry(position, index, 1 / shape[-1])
        elif table_name != "r" and len(shape) == 2 and shape[0] == shape[1] and tokens.accept_token("identity"):
            diagonal = np.arange(shape[0])
            table.set_block(position, index, (diagonal, diagonal), np.ones(shape[0]), np.full(shape[0], position + 1))
        elif table_name == "t" and len(shape) == 1 and tokens.accept_token("reset"):
            initial = self._get_initial_distribution()
            (successors,) = np.nonzero(initial)
            table.set_block(position, index, (successors,), initial[successors], np.full(len(successors), position + 1))
        else:
            first_value_position = tokens.position
            values = tokens.read_numbers(math.prod(shape))
            (nonzero_indices,) = np.nonzero(values)
            cells = np.unravel_index(nonzero_indices, table.shape[len(index) :])
            table.set_block(position, index, cells, values[nonzero_indices], first_value_position + nonzero_indices)
