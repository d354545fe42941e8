"""Reading an MDP or a POMDP from Cassandra's, Storm's or PRISM's files."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from markovrep.errors import InputError
from markovrep.formats.cassandra.reader import CassandraFile
from markovrep.formats.storm.checker_model import CheckerModel
from markovrep.processes import MDP, POMDP
from markovrep.support.text_files import FilePath, get_format_suffix, strip_compression_suffix

CASSANDRA_SUFFIXES = (".pomdp", ".mdp")
CHECKER_SUFFIXES = (".tra", ".drn")
REWARD_SUFFIXES = (".rew", ".srew", ".trew", ".rews", ".rewt")


def read_mdp(
    path: FilePath, *, labels: FilePath | None = None, rewards: FilePath | Sequence[FilePath] | None = None
) -> MDP:
    r"""Read an MDP or a discrete-time Markov chain from a Storm, PRISM or Cassandra file.

    Args:
        path: Storm's or PRISM's `.tra` file, Storm's `.drn`, or Cassandra's `.MDP` or `.POMDP`. The name of any file
            may have a further suffix `.gz`, `.bz2` or `.xz`.
        labels: The label file of a `.tra` file. Defaults to the `.lab` file with the same directory and stem.
        rewards: For a `.tra` file, one or more reward files, which are summed. Defaults to those in the same directory
            that are named after it. For a `.drn` file, the name of one reward model, which is required if there are
            several. With either, an empty list reads no rewards.

    Returns:
        The MDP. For a POMDP's file it is the underlying, fully observable MDP; `read_pomdp` returns the POMDP.

    Raises:
        InputError: If a file is unreadable or malformed, if `labels` or `rewards` does not apply to the format, or if
            `rewards` is `None` and the model has several reward structures.
        LimitError: If the model exceeds a size limit.

    Examples:
        >>> from pathlib import Path
        >>> import markovrep as mr
        >>> _ = Path("coin.tra").write_text("dtmc\n0 0 0.5\n0 1 0.5\n1 1 1\n")
        >>> _ = Path("coin.srew").write_text("0 3\n")
        >>> mr.read_mdp("coin.tra").rewards.tolist()
        [[3.0], [0.0]]
    """
    if get_format_suffix(path) in CASSANDRA_SUFFIXES:
        return read_cassandra_file(path, labels, rewards).build_mdp()
    return read_checker_model(path, labels, rewards).mdp


def read_pomdp(path: FilePath, *, rewards: FilePath | Sequence[FilePath] | None = None) -> POMDP:
    """Read a POMDP from a Cassandra, Storm or PRISM file.

    Args:
        path: Storm's `.drn` file, PRISM's `.tra` or, with any other suffix, a file in Cassandra's format. The name may
            have a further suffix `.gz`, `.bz2` or `.xz`.
        rewards: The reward files of a `.tra` file, or the reward model of a `.drn` file, as in `read_mdp`.

    Returns:
        The POMDP. If the file declares `values: cost`, the rewards are the negated costs. If it has no observations,
        the state is fully observed.

    Raises:
        InputError: If a file is unreadable or malformed, if `rewards` does not apply to the format, or if `rewards` is
            `None` and the model has several reward structures.
        LimitError: If the model exceeds a size limit.

    Examples:
        >>> import markovrep as mr
        >>> mr.domains.tiger().write("tiger.POMDP")
        >>> pomdp = mr.read_pomdp("tiger.POMDP")
        >>> pomdp.n_states, pomdp.n_actions, pomdp.discount
        (2, 3, 0.95)
    """
    if get_format_suffix(path) in CHECKER_SUFFIXES:
        return read_checker_model(path, labels=None, rewards=rewards).build_pomdp()
    return read_cassandra_file(path, labels=None, rewards=rewards).build_pomdp()


def read_cassandra_file(
    path: FilePath, labels: FilePath | None, rewards: FilePath | Sequence[FilePath] | None
) -> CassandraFile:
    if labels is not None or rewards:
        raise InputError(f"labels= and rewards= do not apply to {path}, which contains its rewards and has no labels")
    return CassandraFile(path)


def read_checker_model(
    path: FilePath, labels: FilePath | None, rewards: FilePath | Sequence[FilePath] | None
) -> CheckerModel:
    from markovrep.formats.storm.drn_reader import read_drn  # imports polars, which is slow to load
    from markovrep.formats.storm.explicit_reader import read_explicit_model
    from markovrep.formats.storm.line_table import LineTable

    reward_sources = [rewards] if isinstance(rewards, str | os.PathLike) else rewards
    suffix = get_format_suffix(path)
    if suffix == ".drn":
        if labels is not None:
            raise InputError(f"labels= does not apply to {path}, because a .drn file contains its labels")
        if reward_sources and len(reward_sources) > 1:
            raise InputError(f"rewards= must name one reward model of {path}; got {len(reward_sources)} names")
        return read_drn(
            LineTable.from_file(path),
            reward_model=str(reward_sources[0]) if reward_sources else None,
            with_rewards=reward_sources is None or len(reward_sources) > 0,
        )
    if suffix != ".tra":
        raise InputError(f"cannot read {path}: expected a .tra, .drn, .MDP or .POMDP file")

    model_file = strip_compression_suffix(path)
    stored_paths = _list_siblings(Path(path))
    sidecar_files = _select_sidecar_files(model_file, stored_paths)
    label_name = f"{model_file.stem.lower()}.lab"
    label_files = (stored_paths[file] for file in sidecar_files if file.name.lower() == label_name)
    if reward_sources is None:
        reward_sources = [stored_paths[file] for file in _select_reward_files(model_file, sidecar_files)]
    return read_explicit_model(path, labels or next(label_files, None), reward_sources)


def _list_siblings(file: Path) -> dict[Path, Path]:
    """Return the files whose names begin with the stem of `file`, keyed by path without the compression suffix.

    Of a file and its compressed copy, the one with the same compression as `file` is kept, so no reward counts twice.
    """

    def get_compression_suffix(path: Path) -> str:
        return path.name.removeprefix(strip_compression_suffix(path).name)

    stem = strip_compression_suffix(file).stem
    siblings = [path for path in file.parent.glob("*") if path.name.startswith(stem)]
    siblings.sort(key=lambda path: (get_compression_suffix(path) == get_compression_suffix(file), path))
    return {strip_compression_suffix(path): path for path in siblings}


def _select_sidecar_files(model_file: Path, candidates: Iterable[Path]) -> list[Path]:
    """Return the `candidates` that are named after `model_file`, and not after another `.tra` file.

    PRISM appends a number to the stem for each reward structure, and Storm's users append `.name`.
    """

    def is_named_after(file: Path, model: Path) -> bool:
        return re.match(rf"{re.escape(model.stem)}[0-9]*\.", file.name) is not None

    matches = sorted(file for file in candidates if is_named_after(file, model_file))
    other_models = [file for file in matches if file.suffix.lower() == ".tra" and file.stem != model_file.stem]
    return [file for file in matches if not any(is_named_after(file, model) for model in other_models)]


def _select_reward_files(model_file: Path, sidecar_files: list[Path]) -> list[Path]:
    """Return the reward files, which must all belong to one reward structure."""
    reward_files = [file for file in sidecar_files if file.suffix.lower() in REWARD_SUFFIXES]
    structure_names = {re.sub(r"\.(state|trans)$", "", file.stem) for file in reward_files}
    if len(structure_names) > 1:
        file_names = ", ".join(file.name for file in reward_files)
        raise InputError(
            f"{model_file} has several reward structures in its directory ({file_names}); "
            "select the files with rewards= (--rewards)"
        )
    return reward_files
