"""Reads this process's memory usage from /proc. Linux only."""

import re
from pathlib import Path


def read_status_bytes(field: str) -> int:
    """Return the value of `field` in /proc/self/status, converted from kilobytes to bytes."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def read_resident_bytes() -> int:
    return read_status_bytes("VmRSS")


def read_peak_resident_bytes() -> int:
    return read_status_bytes("VmHWM")


def reset_peak_memory() -> None:
    """Reset the peak resident set size to the current one."""
    Path("/proc/self/clear_refs").write_text("5")
