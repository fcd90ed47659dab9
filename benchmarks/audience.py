"""Time and memory of `audience evaluate` and `audience train` on a generated panel of the paper's size.

Run from the project's root: python -m benchmarks.audience [USERS]
"""

import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from tests.support.daemon import Daemon, command
from tests.support.panel import generate, options


def _evaluate(files: list[str]) -> None:
    began = time.monotonic()
    answer = json.loads(command("audience", "evaluate", *files, "--json").stdout)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_mb = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print("{users:,} users, {rows:,} rows, {sites:,} sites".format(**answer))
    print(
        f"evaluate (10 models): {time.monotonic() - began:.0f} s, {sum(used[:2]):.0f} s of CPU, "
        f"{peak_mb:.0f} MB; AUC {answer['gender']['auc']:.3f} and {answer['age']['auc']:.3f}"
    )


def _train(files: list[str], home: Path) -> None:
    with Daemon(home) as daemon, ThreadPoolExecutor(1) as pool:
        processes = [psutil.Process(each["pid"]) for each in daemon.processes().values()]
        began, peak = time.monotonic(), 0
        job = pool.submit(daemon.json, "audience", "train", *files)
        while not wait([job], timeout=0.2).done:
            peak = max(peak, *(process.memory_info().rss for process in processes))
        job.result()
        cpu_s = sum(sum(process.cpu_times()[:2]) for process in processes)
        print(
            f"import and train: {time.monotonic() - began:.0f} s, {cpu_s:.0f} s of the daemon's CPU, "
            f"{peak / 2**20:.0f} MB in its largest process"
        )


def main(users: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = options(generate(users, sites=40_000, length=52, signal=0.12, filler=60), folder)
        _evaluate(files)
        _train(files, Path(folder, "home"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 70_000)
