"""CPU to import a combined log, stored and sessionised, against GoAccess on the same file.

python -m benchmarks.importing [--lines 1000000]     # generated: every line is a page view. Needs `goaccess`
python -m benchmarks.importing --log access.log      # your own, unpacked
"""

import argparse
import resource
import subprocess
from pathlib import Path

from benchmarks.mining import memory_samples
from benchmarks.rig import Rig, bare_server, running

PAGES, VIEWS_A_SESSION = 2000, 8


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def goaccess_cpu(log: Path, report: Path) -> float:
    began = children_cpu()
    options = ["--log-format=COMBINED", "--no-global-config", "--no-progress", "-o", report]
    subprocess.run(["goaccess", log, *options], check=True, capture_output=True)
    return children_cpu() - began


def import_cpu(rig: Rig, log: Path) -> float:
    """Of the command and all the daemon's processes, until every view is in a session."""
    before = rig.cpu() | {"command": children_cpu()}
    with memory_samples(rig) as memory_mb:
        totals = rig.command("import", log)
    spent = {name: now - before[name] for name, now in (rig.cpu() | {"command": children_cpu()}).items()}
    sessions = rig.api.get("inspect", agent="P2")
    assert sessions["backlog"] == 0
    print(f"{totals['records']:,} lines, {totals['page_views']:,} views, {sessions['sessions']:,} sessions")
    by_process = ", ".join(f"{name} {each:.1f}" for name, each in spent.items() if each >= 0.1)
    print(f"CPU: {sum(spent.values()):.1f} s ({by_process})")
    print(f"The daemon's memory: {memory_mb[0]:.0f} MB before, {max(memory_mb):.0f} MB at most")
    return sum(spent.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--log", type=Path)
    given = parser.parse_args()
    with bare_server() as (site, _), running(site) as rig:
        rig.supply(range(PAGES))
        rig.api.post("mine")
        for agent in ("W1", "D2"):  # fetching pages and finding patterns are no part of an import
            rig.api.post("agent/pause", agent=agent, paused=True)
        log = given.log or rig.write_log(PAGES, range(given.lines // VIEWS_A_SESSION), VIEWS_A_SESSION)
        first = goaccess_cpu(log, rig.folder / "report.json")
        ours = import_cpu(rig, log)
        second = goaccess_cpu(log, rig.folder / "report.json")  # a shared machine's speed drifts
        ratio = ours / ((first + second) / 2)
        print(f"GoAccess: {first:.1f} s before and {second:.1f} s after. Ratio to their mean: {ratio:.2f}")


if __name__ == "__main__":
    main()
