import subprocess
import sys

ALWAYS_WORN = """
import os, signal, time
from agents.runtime.supervisor import Role, Supervisor
from agents.runtime.vitals import WORN

def main(vitals):
    vitals.beat()
    print(minutes := max(0, round((vitals.stays_until - time.monotonic()) / 60)), flush=True)
    if minutes:
        os.kill(os.getppid(), signal.SIGTERM)
        vitals.should_stop(within_s=10)
    return 0 if minutes else WORN

Supervisor([Role("D3", main)]).run(lambda *_: None)
"""


def test_an_agent_whose_fresh_processes_all_grow_at_once_is_left_alone_for_a_while():
    done = subprocess.run([sys.executable, "-c", ALWAYS_WORN], capture_output=True, text=True, timeout=30)
    assert done.stdout.split() == ["0", "0", "0", "2"], done.stderr
