"""Dictionary encoding of a string column, so that each distinct string is parsed once."""

import numpy as np
import polars as pl

from markovrep.support.arrays import Codes


def factorize_strings(column: pl.Series) -> tuple[Codes, pl.Series]:
    """Return a key for each cell, and the string of each key. The last key represents null."""
    categories = pl.Categories.random()  # the global categories also contain the strings of other frames
    encoded = column.to_frame("text").lazy().cast(pl.Categorical(categories)).collect().to_series()
    texts = categories.to_series().extend_constant(None, 1)
    return encoded.to_physical().fill_null(len(texts) - 1).to_numpy().view(np.int32), texts
