"""The results of experiments."""

from console.admin.operation import Answer, Backend, Given, operation
from console.admin.reports import events_waiting
from core.campaigns.rules import Rules
from core.common.errors import UserError
from core.experiments.results import ArmSums, results
from core.experiments.units import arm_number
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import experiments

_HOW_TO_START = """There is no experiment. Put one in a rules file, and run `smarttarget rules apply FILE`:

experiment:
  id: learned-or-contextual
  arms:  # the first is the control
    - {id: contextual, policy: contextual, share: 0.5}
    - {id: learned, policy: learned, share: 0.5}"""


class SomeRun(Given, frozen=True):
    run: int | None = None


def _heading(run: experiments.Run) -> Answer:
    return {
        "run": run.number,
        "id": run.experiment.id,
        "started_at": run.started_at,
        "ended_at": run.ended_at,
    }


@operation("GET", "experiment")
async def experiment(backend: Backend, given: SomeRun) -> Answer:
    """Each arm's results and its lift over the control, in the latest run or an earlier one."""

    def query(connection: Connection) -> Answer:
        runs = {run.number: run for run in experiments.history(connection)}
        if not runs:
            return {"experiment": None, "summary": _HOW_TO_START, "winner": None, "arms": [], "runs": []}
        run = runs.get(max(runs) if given.run is None else given.run)
        if run is None:
            raise UserError(f"There is no run {given.run}. Use one of: {', '.join(map(str, runs))}.")
        arms = (arm_number(run.number, place) for place in range(len(run.experiment.arms)))
        sums = [ArmSums(experiments.days(connection, a), experiments.moments(connection, a)) for a in arms]
        return {
            "experiment": _heading(run),
            "currency": (rules.find(connection, run.number) or Rules()).currency,
            **results(run.experiment, sums),
            "runs": [_heading(each) for each in runs.values()],
        }

    billing, waiting = backend.settings.billing, await events_waiting(backend)
    about = {"currency": billing.currency, "timezone": billing.timezone, "events_waiting": waiting}
    return about | await backend.read(query)
