"""Fixtures for the tests of the log reader."""

import pytest

from markovrep import read_episodes


@pytest.fixture
def read_lines(tmp_path):
    def write_and_read_log(*lines, **keywords):
        (tmp_path / "log.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read_episodes(tmp_path / "log.csv", **keywords)

    return write_and_read_log
