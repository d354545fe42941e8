"""The default tolerance, which scales with the values."""

import numpy as np

from markovrep.support.arrays import Floats

DEFAULT_TOLERANCE = 1e-6  # absolute, but relative for values below SMALL_VALUE_THRESHOLD
SMALL_VALUE_THRESHOLD = 0.1
MIN_RELATIVE_TOLERANCE = 1e-14  # about ten times what float64 can certify
START_VALUE_TOLERANCE = 1e-3  # relative to the start value, which may be far below the largest value


def compute_default_tolerance(value_scale: float) -> float:
    """Return the error allowed in values whose maximum magnitude is `value_scale`."""
    if value_scale < SMALL_VALUE_THRESHOLD:
        return DEFAULT_TOLERANCE * value_scale
    return max(DEFAULT_TOLERANCE, MIN_RELATIVE_TOLERANCE * value_scale)


def compute_start_tolerance(start_value: float, error_bound: float, values: Floats) -> float:
    """Return the error allowed in `start_value`, which is known to within `error_bound`."""
    value_scale = float(np.abs(values).max(initial=0, where=np.isfinite(values)))
    return max(START_VALUE_TOLERANCE * (abs(start_value) - error_bound), MIN_RELATIVE_TOLERANCE * value_scale)
