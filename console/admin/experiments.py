"""The results of experiments."""

from functools import partial

from msgspec import Struct
from msgspec.structs import asdict

from console.admin.operation import Backend, Params, operation
from console.admin.reports import events_waiting
from core.campaigns.rules import Rules
from core.common.errors import UserError
from core.experiments.results import ArmSums, Results, results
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


class RunParams(Params, frozen=True):
    run: int | None = None


class ExperimentRun(Struct, frozen=True):
    run: int
    id: str
    started_at: float
    ended_at: float | None


class ExperimentReport(Results, frozen=True, kw_only=True):
    currency: str
    timezone: str
    events_waiting: int
    experiment: ExperimentRun | None
    runs: list[ExperimentRun]


@operation("GET", "experiment")
async def experiment(backend: Backend, params: RunParams) -> ExperimentReport:
    """Each arm's results and its lift over the control, in the latest run or an earlier one."""
    billing, waiting = backend.settings.billing, await events_waiting(backend)
    report = partial(ExperimentReport, timezone=billing.timezone, events_waiting=waiting)

    def query(connection: Connection) -> ExperimentReport:
        runs = {run.number: run for run in experiments.history(connection)}
        if not runs:
            return report(None, _HOW_TO_START, [], currency=billing.currency, experiment=None, runs=[])
        run = runs.get(max(runs) if params.run is None else params.run)
        if run is None:
            raise UserError(f"There is no run {params.run}. Use one of: {', '.join(map(str, runs))}.")
        arms = (arm_number(run.number, place) for place in range(len(run.experiment.arms)))
        sums = [ArmSums(experiments.days(connection, a), experiments.moments(connection, a)) for a in arms]
        found = asdict(results(run.experiment, sums))
        listed = {n: ExperimentRun(n, r.experiment.id, r.started_at, r.ended_at) for n, r in runs.items()}
        currency = (rules.find(connection, run.number) or Rules()).currency
        return report(**found, currency=currency, experiment=listed[run.number], runs=list(listed.values()))

    return await backend.read(query)
