"""Rewards with thousands separators, currencies and percent signs."""

import polars as pl
import pytest

from markovrep import InputError, read_episodes, scan_episodes


def format_lines(rewards, separator):
    rows = [("1", "a", f'"{reward}"') for reward in rewards]
    return [separator.join(row) for row in [("episode", "action", "reward"), *rows]]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "expected",
    [
        {"1,250.50": 1250.5, "3.25": 3.25},
        {"1,250": 1250, "3.25": 3.25},
        {"1,250": 1250, "-2,000,000": -2e6, "1,25,000": 125_000},
        {"1.250": 1250, "2,5": 2.5},
        {"1.250,50": 1250.5, "1,250": 1.25},
        {"1.250": 1.25, "0.5": 0.5, "1e3": 1000},
        {"1 250,5": 1250.5, "1\u202f000": 1000},
        {"1'250.5": 1250.5},
        {"$12.50": 12.5, "-$3": -3, "$-4": -4, "($1,000.00)": -1000, "$ (2.00)": -2, "0": 0},
        {"12,50 €": 12.5, "1.250 €": 1250},
        {"USD 7": 7, "3-": -3},
        {"5%": 0.05, "1.1 %": 0.011, "\u2212150%": -1.5, "0": 0},
    ],
    ids=str,
)
def test_formatted_rewards_are_parsed(read_lines, expected, separator):
    assert read_lines(*format_lines(expected, separator))[0].rewards == list(expected.values())


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        (["3", "1,250"], "decimals or thousands"),
        (["3 €", "1.250 €"], "decimals or thousands"),
        (["0.5", "1.250", "0,5"], "decimals or thousands"),
        (["$1", "€1"], "one unit"),
        (["5%", "3"], "percentages"),
        *((["1", text], "not a number") for text in ["1,2,3", "12,50.5", "$", "(1", "--1", "$5%", "1 2", "5¢", "."]),
    ],
    ids=str,
)
def test_ambiguous_or_malformed_rewards_raise(read_lines, rewards, message):
    with pytest.raises(InputError, match=f"line 3 .*{message}"):
        read_lines(*format_lines(rewards, ","))


def test_decimal_separator_applies_to_every_file(tmp_path):
    (tmp_path / "a.tsv").write_text("action\treward\nsell\t1.250\n")
    (tmp_path / "b.tsv").write_text("reward\taction\n2,5\twait\n")
    assert read_episodes(tmp_path).returns().tolist() == [1250, 2.5]


def test_decimal_comma_in_another_batch_raises(tmp_path):
    pl.DataFrame({"episode": [0, 1], "action": 0, "reward": ["1.250", "2,5"]}).write_parquet(tmp_path / "log.parquet")
    with pytest.raises(InputError, match=r"'1\.250'.*decimals or thousands"):
        scan_episodes(tmp_path, batch_rows=1)
