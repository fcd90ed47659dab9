"""CPU to import a combined log, stored and sessionised, against GoAccess on the same file.

python -m benchmarks.importing [--lines 1000000]     # every line is a page view; needs `goaccess`
"""

import argparse
import resource
import subprocess

from benchmarks.rig import bare_server, running

PAGES, VIEWS_A_SESSION = 2000, 8


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    lines = parser.parse_args().lines
    with bare_server() as (site, _), running(site) as rig:
        rig.supply(range(PAGES))
        rig.api.post("mine")
        rig.api.post("agent/pause", agent="D2", paused=True)  # finding patterns is no part of an import
        log = rig.write_log(PAGES, range(lines // VIEWS_A_SESSION), VIEWS_A_SESSION)

        before, memory_mb = rig.cpu() | {"command": children_cpu()}, rig.memory_mb()
        assert rig.command("import", log)["page_views"] == lines
        spent = {name: now - before[name] for name, now in (rig.cpu() | {"command": children_cpu()}).items()}
        assert rig.api.get("inspect", agent="P2")["sessions"] == lines // VIEWS_A_SESSION
        grown_mb = rig.memory_mb() - memory_mb
        print(f"{lines:,} lines: {sum(spent.values()):.1f} s of CPU; memory grew {grown_mb:.0f} MB")
        print(", ".join(f"{name} {each:.1f}" for name, each in spent.items() if each >= 0.1))

        began = children_cpu()
        report = [
            "--log-format=COMBINED",
            "--no-global-config",
            "--no-progress",
            "-o",
            rig.folder / "report.json",
        ]
        subprocess.run(["goaccess", log, *report], check=True, capture_output=True)
        theirs = children_cpu() - began
        print(f"GoAccess: {theirs:.1f} s. Ratio: {sum(spent.values()) / theirs:.2f}")


if __name__ == "__main__":
    main()
