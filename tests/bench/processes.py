"""Runs whole processes, and reads their time and memory from Linux."""

import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.bench.report import NotDone

LONGEST_SECONDS = 1800


class Run(NamedTuple):
    seconds: float
    cpu: float
    output: str
    peak: int = 0  # Of the largest process, in bytes.
    child_peak: int = 0  # Of the largest one below the program itself.


def run(*command, input=b"", memory=False):
    """With `memory` it runs under GNU time: forked from here, it would start with this process's peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        wrapper = ("time", "-f", "%M", "-o", usage.name) if memory else ()
        peaks, finished = [0], threading.Event()
        cpu, started = _children_cpu(), time.perf_counter()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([*wrapper, *map(str, command)], **pipes) as process:

            def watch():
                while not finished.wait(0.2):
                    if memory:
                        peaks.extend(map(peak_memory, family(process.pid)[2:]))
                    if time.perf_counter() - started > LONGEST_SECONDS:
                        kill(family(process.pid))

            threading.Thread(target=watch, daemon=True).start()
            try:
                output, errors = process.communicate(input)  # Given a timeout, it would poll for the exit.
            finally:
                seconds = time.perf_counter() - started
                finished.set()
        if process.returncode:
            said = (errors + output).decode(errors="replace")[-2000:]
            raise NotDone(f"{' '.join(map(str, command))[:300]} exited with {process.returncode}: {said}")
        peak = int(usage.read()) * 1024 if memory else 0
    return Run(seconds, _children_cpu() - cpu, output.decode(errors="replace"), peak, max(peaks))


def settle():
    """Earlier writes are not charged to what comes next, and mbsync does not wait for a folder's mtime to age."""
    os.sync()
    time.sleep(1.1)


def family(pid):
    """The process and all below it, parents first."""
    children = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            children.setdefault(int(_stat(name)[1]), []).append(int(name))
    found = [pid]
    for parent in found:
        found += children.get(parent, [])
    return found


def peak_memory(pid):
    """In bytes, since its last exec; 0 once it has ended."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return 0


def cpu_seconds(pids):
    """Theirs, and that of the children that they have waited for."""
    return sum(int(ticks) for pid in pids for ticks in _stat(pid)[11:15]) / os.sysconf("SC_CLK_TCK")


def kill(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
