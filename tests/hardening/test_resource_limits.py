"""Jobs above a size limit raise a markovrep error before they allocate the memory."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT_PATH = Path(__file__).with_name("oversized.py")


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA limits every allocation only on Linux")
def test_oversized_jobs_are_rejected_under_memory_limit(tmp_path):
    process = subprocess.run([sys.executable, SCRIPT_PATH], cwd=tmp_path, capture_output=True, text=True, check=False)
    job_count = SCRIPT_PATH.read_text().count(": lambda: ")
    assert process.stdout.splitlines() == ["rejected"] * job_count, process.stderr
