"""Validation of what an environment's `step` returns."""

import math
import reprlib
from typing import Any

import numpy as np

from markovrep.errors import InputError


def read_reward(reward: Any) -> float:
    """Convert a finite number, or an array whose only element is one, to a float."""
    try:
        value = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except TypeError, ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"the environment's reward must be one finite number; got {reprlib.repr(reward)}")
    return value
