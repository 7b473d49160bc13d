"""Dask on separate hosts, with a worker killed and a link cut midway. It needs Linux, `ip` and root.

python -m tests.benchmarks.hosts

Each host is a network namespace. They are joined by a bridge in one more, so the machine's own network is not touched.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks.common import header, row
from tests.benchmarks.scale import simulate
from tests.dataset.cases import assert_close
from tests.helpers import load

HOSTS = ("switch", "user", "scheduler", "worker1", "worker2", "worker3")
ADDRESS = "tcp://192.0.2.2:8786"


def on(host, *line):
    return ["ip", "netns", "exec", f"bayesseq-{os.getpid()}-{host}", *map(str, line)]


def ip(host, line):
    subprocess.run(on(host, "ip", *line.split()), check=True)


@contextmanager
def network():
    with ExitStack() as stack:
        for number, host in enumerate(HOSTS):
            subprocess.run(["ip", "netns", "add", name := on(host)[-1]], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
            if not number:
                ip(host, "link add hub up type bridge")
                continue
            ip("switch", f"link add {host} up master hub type veth peer name eth0 netns {name}")
            for line in ("link set lo up", "link set eth0 up", f"address add 192.0.2.{number}/24 dev eth0"):
                ip(host, line)
        yield


@contextmanager
def cluster():
    common = ["--interface", "eth0", "--no-dashboard"]
    lines = {"scheduler": ["scheduler"]} | {k: ["worker", ADDRESS, "--nthreads", 1, "--no-nanny"] for k in HOSTS[3:]}
    processes = {
        host: subprocess.Popen(on(host, sys.executable, "-m", "dask", *line, *common), stderr=subprocess.DEVNULL)
        for host, line in lines.items()
    }
    try:
        time.sleep(8)
        yield processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def command(folder, name, *flags):
    outputs = ["-o", folder / name, "--review", folder / f"{name}.queue", "--ratings", folder / f"{name}.csv"]
    return [sys.executable, "-m", "bayesseq", "aggregate", folder / "crowd", "-q", *outputs, *flags]


def main():
    faults = {
        "none": lambda processes: None,
        "a worker is killed": lambda processes: processes["worker1"].kill(),
        "a worker's link is cut for good": lambda processes: ip("switch", "link set worker2 down"),
        "the user's link is cut until the command ends": lambda processes: ip("switch", "link set user down"),
    }
    header("fault, in the second round of the fit", "s", "outcome")
    with tempfile.TemporaryDirectory() as scratch:
        simulate((folder := Path(scratch)) / "crowd", 3 * 10**5)
        subprocess.run(command(folder, "memory"), check=True)
        line = on("user", *command(folder, "dask", "--scheduler", ADDRESS, "--memory", "200MB"))
        for title, fault in faults.items():
            with network(), cluster() as processes:
                run, start = subprocess.Popen(line, stderr=subprocess.PIPE, text=True), time.perf_counter()
                while not (folder / "dask.work" / "step-5").exists():
                    assert run.poll() is None, run.stderr.read()
                    time.sleep(0.01)
                fault(processes)
                said, seconds = run.communicate()[1].strip(), time.perf_counter() - start
                if run.returncode:
                    ip("switch", "link set user up")
                    subprocess.run(line, check=True)
            for suffix in ("", ".queue"):
                assert_close(*(by_id(folder / f"{name}{suffix}") for name in ("dask", "memory")))
            row(title, seconds, (f"{said} The second run" if run.returncode else "It") + " gives what memory does.")


def by_id(path):
    return {record["id"]: record | {"rank": None} for record in load(path)}


if __name__ == "__main__":
    main()
