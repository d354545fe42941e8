"""Data frames in which the optimal action is known for each observation."""

import numpy as np
import polars as pl


def create_indexed_frame(values, repeat_count=30):
    """Create one-step episodes with reward 1 for action k on observation `values[k]`, and 0 otherwise."""
    indices, actions = np.tile(np.indices((len(values), len(values))).reshape(2, -1), repeat_count)
    return pl.DataFrame(
        {
            "episode": np.arange(len(indices)),
            "observation": pl.Series(values).gather(indices),
            "action": actions,
            "reward": (indices == actions).astype(float),
        }
    )


def create_shop_frame(episode_count=400, seed=0):
    """Create one-step episodes with reward 1 if the action equals `page`.

    `page` and `cart` have the same values, and their column order is the reverse of their alphabetical order.
    """
    rng = np.random.default_rng(seed)
    page, cart, action = rng.integers(2, size=(3, episode_count))
    columns = {"page": page, "cart": cart, "age": rng.uniform(18, 90, episode_count), "action": action}
    return pl.DataFrame({"episode": np.arange(episode_count), **columns, "reward": (action == page).astype(float)})
