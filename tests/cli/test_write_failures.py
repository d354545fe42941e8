"""A failed write to a file or to standard output prints one error message and no traceback."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and RLIMIT_FSIZE")

DEMO_ARGUMENTS = ["demo", "--episodes", "2000", "--effort", "0.01"]


def run_command(arguments, directory, setup_code="pass", **options):
    script = f"import sys, resource; from markovrep.cli import main; {setup_code}; sys.exit(main())"
    command = [sys.executable, "-B", "-c", script, *arguments]
    process = subprocess.run(command, cwd=directory, stderr=subprocess.PIPE, text=True, **options)
    return process.returncode, process.stderr.splitlines()


@pytest.mark.parametrize("name", ["log.parquet", "log.csv"])
def test_failed_log_write_prints_one_error_and_leaves_no_file(tmp_path, name):
    setup_code = "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    exit_code, (message,) = run_command([*DEMO_ARGUMENTS, "--log", name], tmp_path, setup_code)
    assert exit_code == 1
    assert message.startswith(f"markovrep: error: cannot write {name}: File too large")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [DEMO_ARGUMENTS, ["--help"], ["--version"]], ids=lambda arguments: arguments[0])
def test_failed_stdout_write_prints_one_error(tmp_path, arguments):
    with open("/dev/full", "w") as full_device:  # noqa: PTH123
        result = run_command(arguments, tmp_path, stdout=full_device)
    assert result == (1, ["markovrep: error: cannot write to standard output: No space left on device"])
