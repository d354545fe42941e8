"""The JSON records of saved models and of the command line's output.

Each key is a string literal, so that renaming a field does not change a file. An `encode_*` function leaves labels
unconverted; `to_json` tags them for storage. A `decode_*` function takes parsed JSON, and raises `TypeError`,
`ValueError`, `LookupError` or `ArithmeticError` if that is malformed.
"""

import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from markovrep.episodes import Summary
from markovrep.errors import InputError
from markovrep.offline.diagnostics.states import History, Prediction, State
from markovrep.offline.value import Estimate, Reliance, Value
from markovrep.planning.objective import Objective
from markovrep.symbols import Alphabet, Bins, Label

Record = dict[str, Any]


class LabelCodec(NamedTuple):
    label_type: type
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


# Label types that can occur in a table but have no JSON type. Such a label is stored as {tag: encoded value}.
# `datetime` is a subclass of `date`, so it comes first.
_CODECS_BY_TAG = {
    "datetime": LabelCodec(datetime, datetime.isoformat, datetime.fromisoformat),
    "date": LabelCodec(date, date.isoformat, date.fromisoformat),
    "time": LabelCodec(time, time.isoformat, time.fromisoformat),
    "microseconds": LabelCodec(
        timedelta, lambda duration: duration // timedelta(microseconds=1), lambda count: timedelta(microseconds=count)
    ),
    "decimal": LabelCodec(Decimal, str, Decimal),
    "bytes": LabelCodec(bytes, bytes.hex, bytes.fromhex),
}


def to_json(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    if isinstance(value, dict):
        return {name: to_json(item) for name, item in value.items()}
    for tag, codec in _CODECS_BY_TAG.items():
        if isinstance(value, codec.label_type):
            return {tag: codec.encode(value)}
    if isinstance(value, int | float | str):  # a subclass instance, such as an enum member, equals its base value
        return value
    raise InputError(f"cannot save the label {value!r}; use numbers, strings, dates or tuples of these")


def encode_objective(objective: Objective) -> Record:
    return {"horizon": objective.horizon, "discount": objective.discount}


def decode_objective(record: Record) -> Objective:
    return Objective(
        horizon=None if record["horizon"] is None else decode_int(record["horizon"]),
        discount=decode_float(record["discount"]),
    )


def _encode_bins(bins: Bins) -> Record:
    return {"edges": bins.edges, "precision": bins.precision}


def _decode_bins(record: Record) -> Bins:
    return Bins(
        edges=decode_tuple(record["edges"], decode_float),
        precision=decode_int(record["precision"]),
    )


def encode_optional_bins(bins: Bins | None) -> Record | None:
    return None if bins is None else _encode_bins(bins)


def decode_optional_bins(record: Record | None) -> Bins | None:
    return None if record is None else _decode_bins(record)


def encode_alphabet(alphabet: Alphabet) -> Record:
    return {
        "labels": alphabet.labels,
        "bins": [encode_optional_bins(bins) for bins in alphabet.bins],
        "columns": alphabet.columns,
    }


def decode_alphabet(record: Record) -> Alphabet:
    return Alphabet(
        labels=decode_tuple(record["labels"], _decode_label),
        bins=decode_tuple(record["bins"], decode_optional_bins),
        columns=decode_tuple(record["columns"], decode_string),
    )


def encode_summary(summary: Summary) -> Record:
    return {
        "n_episodes": summary.n_episodes,
        "n_steps": summary.n_steps,
        "shortest": summary.shortest,
        "longest": summary.longest,
        "n_terminated": summary.n_terminated,
        "n_observations": summary.n_observations,
        "n_actions": summary.n_actions,
        "n_rewards": summary.n_rewards,
        "lowest_reward": summary.lowest_reward,
        "highest_reward": summary.highest_reward,
        "mean_return": summary.mean_return,
    }


def decode_summary(record: Record) -> Summary:
    return Summary(
        n_episodes=decode_int(record["n_episodes"]),
        n_steps=decode_int(record["n_steps"]),
        shortest=decode_int(record["shortest"]),
        longest=decode_int(record["longest"]),
        n_terminated=decode_int(record["n_terminated"]),
        n_observations=decode_int(record["n_observations"]),
        n_actions=decode_int(record["n_actions"]),
        n_rewards=decode_int(record["n_rewards"]),
        lowest_reward=decode_float(record["lowest_reward"]),
        highest_reward=decode_float(record["highest_reward"]),
        mean_return=decode_float(record["mean_return"]),
    )


def _encode_estimate(estimate: Estimate) -> Record:
    return {"mean": estimate.mean, "lower": estimate.lower, "upper": estimate.upper}


def _decode_estimate(record: Record) -> Estimate:
    return Estimate(
        mean=decode_float(record["mean"]),
        lower=decode_float(record["lower"]),
        upper=decode_float(record["upper"]),
    )


def _encode_low_coverage_pair(pair: Reliance) -> Record:
    return {
        "history": pair.history,
        "action": pair.action,
        "share": pair.share,
        "n_logged": pair.n_logged,
    }


def _decode_low_coverage_pair(record: Record) -> Reliance:
    return Reliance(
        history=_decode_history(record["history"]),
        action=_decode_label(record["action"]),
        share=decode_float(record["share"]),
        n_logged=decode_int(record["n_logged"]),
    )


def encode_value(value: Value) -> Record:
    return {
        "mean": value.mean,
        "lower": value.lower,
        "upper": value.upper,
        "logged": _encode_estimate(value.logged),
        "memoryless": _encode_estimate(value.memoryless),
        "gain": _encode_estimate(value.gain),
        "thin_share": value.thin_share,
        "unknown_share": value.unknown_share,
        "thin": [_encode_low_coverage_pair(pair) for pair in value.thin],
        "contradicted": value.contradicted,
        "has_drift": value.has_drift,
        "assumed_lag": value.assumed_lag,
    }


def decode_value(record: Record) -> Value:
    return Value(
        mean=decode_float(record["mean"]),
        lower=decode_float(record["lower"]),
        upper=decode_float(record["upper"]),
        logged=_decode_estimate(record["logged"]),
        memoryless=_decode_estimate(record["memoryless"]),
        gain=_decode_estimate(record["gain"]),
        thin_share=decode_float(record["thin_share"]),
        unknown_share=decode_float(record["unknown_share"]),
        thin=decode_tuple(record["thin"], _decode_low_coverage_pair),
        contradicted=_decode_bool(record["contradicted"]),
        has_drift=_decode_bool(record["has_drift"]),
        assumed_lag=None if record["assumed_lag"] is None else decode_int(record["assumed_lag"]),
    )


def _encode_prediction(prediction: Prediction) -> Record:
    return {
        "action": prediction.action,
        "n_logged": prediction.n_logged,
        "reward": prediction.reward,
        "observations": prediction.observations,
        "termination": prediction.termination,
    }


def _decode_prediction(record: Record) -> Prediction:
    return Prediction(
        action=_decode_label(record["action"]),
        n_logged=decode_int(record["n_logged"]),
        reward=decode_float(record["reward"]),
        observations=decode_tuple(record["observations"], _decode_observation_probability),
        termination=decode_float(record["termination"]),
    )


def encode_state(state: State) -> Record:
    return {
        "number": state.number,
        "histories": state.histories,
        "observations": state.observations,
        "visits": state.visits,
        "actions": state.actions,
        "predictions": [_encode_prediction(prediction) for prediction in state.predictions],
    }


def decode_state(record: Record) -> State:
    return State(
        number=decode_int(record["number"]),
        histories=decode_tuple(record["histories"], _decode_history),
        observations=decode_tuple(record["observations"], _decode_label),
        visits=decode_int(record["visits"]),
        actions=decode_tuple(record["actions"], _decode_label),
        predictions=decode_tuple(record["predictions"], _decode_prediction),
    )


def decode_int(value: object) -> int:
    return _check_type(value, int)


def decode_float(value: object) -> float:
    """Accept a finite number. An integer stays an integer, so that saving it again produces the same text."""
    number = value if type(value) is int else _check_type(value, float)
    if not math.isfinite(number):
        raise ValueError(f"expected a finite number, got {number}")
    return number


def decode_string(value: object) -> str:
    return _check_type(value, str)


def decode_tuple[T](value: object, decode_item: Callable[[Any], T]) -> tuple[T, ...]:
    return tuple(map(decode_item, _check_type(value, list)))


def _decode_bool(value: object) -> bool:
    return _check_type(value, bool)


def _decode_history(value: object) -> History:
    return decode_tuple(value, _decode_label)


def _decode_observation_probability(value: object) -> tuple[Label, float]:
    observation, probability = _check_type(value, list)
    return _decode_label(observation), decode_float(probability)


def _check_type[T](value: object, expected_type: type[T]) -> T:
    """Reject subclasses too, so that a boolean is not accepted as an integer."""
    if type(value) is not expected_type:
        raise TypeError(f"expected {expected_type.__name__}, got {type(value).__name__}")
    return value


def _decode_label(value: Any) -> Label:
    if isinstance(value, dict):
        ((tag, encoded),) = value.items()
        value = _CODECS_BY_TAG[tag].decode(encoded)
    label: Label = tuple(map(_decode_label, value)) if isinstance(value, list) else value
    return label
