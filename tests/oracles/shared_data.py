"""The optional directory of public data files, a sibling of the checkout."""

from pathlib import Path

import pytest

SHARED_DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data"
requires_shared_data = pytest.mark.skipif(
    not SHARED_DATA_DIRECTORY.is_dir(), reason="directory ../shared/data does not exist"
)
