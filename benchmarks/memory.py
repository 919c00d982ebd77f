"""The process's peak resident memory, on Linux."""

from pathlib import Path


def _status(key):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


class PeakMemory:
    def __init__(self):
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
        self._start = _status("VmRSS")

    def since_start(self):
        return _status("VmHWM") - self._start


def resident_bytes():
    return _status("VmRSS")
