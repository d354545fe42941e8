"""Saved models: a zip archive of one JSON document and integer arrays. docs/results.md specifies the layout."""

import json
import zipfile
import zlib
from os import PathLike
from typing import Any

import numpy as np

from markovrep.automata import Automaton, Edges
from markovrep.errors import InputError, LimitError
from markovrep.formats.archive import records
from markovrep.formats.archive.migrations import MIGRATIONS
from markovrep.offline.diagnostics.analysis import SavedAnalysis
from markovrep.offline.result import Result
from markovrep.planning import Controller
from markovrep.processes import Policy, Schedule
from markovrep.support.arrays import Array
from markovrep.support.atomic_files import open_atomic_writer
from markovrep.symbols.bins import MAX_PRECISION, MIN_PRECISION

MODEL_FORMAT = "markovrep model"
CONTROLLER_FORMAT = "markovrep controller"
ARCHIVE_VERSION = 2
DOCUMENT_MEMBER = "model.json"
MAX_UNCOMPRESSED_BYTES = 2**32
COMPRESSION_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
INT64_ARRAYS = {"edges.visits", "schedule.offsets", "schedule.last_steps"}


def save_result(result: Result, path: str | PathLike[str]) -> None:
    metadata = {
        "method": result.method,
        "objective": records.encode_objective(result.objective),
        "log": records.encode_summary(result.log),
        "notes": result.notes,
        "value": records.encode_value(result.value),
        "states": [records.encode_state(state) for state in result.states],
    }
    _write_archive(MODEL_FORMAT, result.policy, metadata, path)


def save_controller(controller: Controller, path: str | PathLike[str]) -> None:
    metadata = {
        "objective": records.encode_objective(controller.objective),
        "value": controller.value,
        "upper_bound": controller.upper_bound,
    }
    _write_archive(CONTROLLER_FORMAT, controller.policy, metadata, path)


def _write_archive(format_name: str, policy: Policy, metadata: dict[str, Any], path: str | PathLike[str]) -> None:
    automaton = policy.automaton
    schedule = policy.schedule
    document = {
        "format": format_name,
        "version": ARCHIVE_VERSION,
        "n_states": automaton.n_states,
        "observations": records.encode_alphabet(automaton.observations),
        "actions": records.encode_alphabet(automaton.actions),
        "reward_bins": records.encode_optional_bins(automaton.reward_bins),
        **metadata,
    }
    arrays: dict[str, Array] = {
        "layers": automaton.layers,
        "memories": automaton.memories,
        "edges.sources": automaton.edges.sources,
        "edges.actions": automaton.edges.actions,
        "edges.rewards": automaton.edges.rewards,
        "edges.observations": automaton.edges.observations,
        "edges.targets": automaton.edges.targets,
        "edges.visits": automaton.edges.visits,
        "schedule.offsets": schedule.offsets,
        "schedule.last_steps": schedule.last_steps,
        "schedule.actions": schedule.actions,
    }
    members = {DOCUMENT_MEMBER: json.dumps(records.to_json(document)).encode()}
    members |= {name: array.astype(_get_stored_dtype(name)).tobytes() for name, array in arrays.items()}
    with open_atomic_writer(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            # A default ZipInfo has a fixed timestamp, which makes the file reproducible.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def load(path: str | PathLike[str]) -> Result | Controller:
    """Load a model or a controller that `Result.save` or `Controller.save` wrote.

    The file contains only JSON and integer arrays, so loading executes no code. Earlier format versions are migrated.

    Args:
        path: The saved file, by convention with the suffix `.mrep`.

    Returns:
        The `Result` or `Controller` that was saved. A loaded `Result` does not contain its training data, so the
        members that need it, such as `to_mdp`, raise `InputError`.

    Raises:
        InputError: If the file is unreadable, corrupt or not a markovrep model.
        LimitError: If the file has an unknown format version, or its uncompressed size exceeds 4 GiB.

    Examples:
        >>> import markovrep as mr
        >>> controller = mr.solve(mr.domains.tiger(), horizon=2)
        >>> controller.save("tiger.mrep")
        >>> mr.load("tiger.mrep").value == controller.value
        True
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_UNCOMPRESSED_BYTES:
                raise LimitError(f"its uncompressed size exceeds {MAX_UNCOMPRESSED_BYTES:,} bytes")
            if any(member.compress_type not in COMPRESSION_METHODS for member in members):
                raise zipfile.BadZipFile("unsupported compression method")
            return _decode_archive(archive)
    except LimitError as error:
        raise LimitError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is truncated, corrupt or not a markovrep model ({error})") from None
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise InputError(f"{path} is not a valid markovrep model: {error}") from None


def _read_document(archive: zipfile.ZipFile) -> records.Record:
    """Return the JSON document, migrated to `ARCHIVE_VERSION`."""
    document: records.Record = json.loads(archive.read(DOCUMENT_MEMBER))
    if document["format"] not in (MODEL_FORMAT, CONTROLLER_FORMAT):
        raise InputError(f"its format is {document['format']!r}")
    if document["version"] not in (*MIGRATIONS, ARCHIVE_VERSION):
        raise LimitError(
            f"it has format version {document['version']!r}; upgrade markovrep, which reads {ARCHIVE_VERSION}"
        )
    for version in range(document["version"], ARCHIVE_VERSION):
        MIGRATIONS[version](document)
    return document


def _decode_policy(archive: zipfile.ZipFile, document: records.Record) -> Policy:
    def read_array(name: str) -> Array:
        stored = np.frombuffer(archive.read(name), _get_stored_dtype(name))
        return stored.astype(stored.dtype.newbyteorder("="))

    n_states = records.decode_int(document["n_states"])
    schedule = Schedule(
        offsets=read_array("schedule.offsets"),
        last_steps=read_array("schedule.last_steps"),
        actions=read_array("schedule.actions"),
    )
    if n_states > schedule.n_states:
        raise InputError(f"it has actions for {schedule.n_states:,} states, but n_states is {n_states:,}")
    automaton = Automaton(
        n_states=n_states,
        edges=Edges(
            sources=read_array("edges.sources"),
            actions=read_array("edges.actions"),
            rewards=read_array("edges.rewards"),
            observations=read_array("edges.observations"),
            targets=read_array("edges.targets"),
            visits=read_array("edges.visits"),
        ),
        observations=records.decode_alphabet(document["observations"]),
        actions=records.decode_alphabet(document["actions"]),
        reward_bins=records.decode_optional_bins(document["reward_bins"]),
        layers=read_array("layers"),
        memories=read_array("memories"),
    )
    for bins in filter(None, (*automaton.observations.bins, automaton.reward_bins)):
        if not MIN_PRECISION <= bins.precision <= MAX_PRECISION or list(bins.edges) != sorted(set(bins.edges)):
            raise InputError(
                f"its bins must have increasing edges and a precision of {MIN_PRECISION} to {MAX_PRECISION}"
            )
    _ = automaton.core  # raises InputError if two edges have the same source and input
    return Policy(automaton, schedule)


def _decode_archive(archive: zipfile.ZipFile) -> Result | Controller:
    document = _read_document(archive)
    policy = _decode_policy(archive, document)
    if document["format"] == CONTROLLER_FORMAT:
        return Controller(
            policy=policy,
            value=records.decode_float(document["value"]),
            upper_bound=records.decode_float(document["upper_bound"]),
            objective=records.decode_objective(document["objective"]),
        )
    states = records.decode_tuple(document["states"], records.decode_state)
    if len(states) != policy.automaton.n_states:
        raise InputError(f"it describes {len(states):,} states, but n_states is {policy.automaton.n_states:,}")
    return Result(
        policy=policy,
        method=records.decode_string(document["method"]),
        objective=records.decode_objective(document["objective"]),
        log=records.decode_summary(document["log"]),
        notes=records.decode_tuple(document["notes"], records.decode_string),
        _analysis=SavedAnalysis(value=records.decode_value(document["value"]), states=states),
    )


def _get_stored_dtype(name: str) -> str:
    return "<i8" if name in INT64_ARRAYS else "<i4"
