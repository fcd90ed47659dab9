"""The results of experiments."""

from functools import partial

from msgspec import Struct
from msgspec.structs import asdict

from console.admin.operation import Backend, Params, operation
from console.admin.reports import events_waiting
from core.campaigns.rules import Rules
from core.common.errors import UserError
from core.experiments.campaigns import BookingLift, for_advertiser
from core.experiments.lift import split_is_broken
from core.experiments.results import ArmSums, Results, results
from core.experiments.units import arm_number
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import experiment_campaigns, experiments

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


class MeasuredLift(BookingLift, frozen=True):
    started_at: float
    ended_at: float | None


def _arms(run: experiments.Run) -> list[int]:
    return [arm_number(run.number, place) for place in range(len(run.experiment.arms))]


def _is_sound(connection: Connection, run: experiments.Run) -> bool:
    moments = [experiments.moments(connection, arm) for arm in _arms(run)]
    booked = [experiment_campaigns.booked_impressions(connection, run.number, n) for n in range(len(moments))]
    return not split_is_broken(moments, booked, run.experiment.shares)


async def advertisers_lifts(backend: Backend, advertiser: str) -> list[MeasuredLift]:
    """Of each of their bookings, from the latest run that measured it."""

    def query(connection: Connection) -> list[MeasuredLift]:
        booked, found = experiment_campaigns.booked_by(connection, advertiser), list[MeasuredLift]()
        for run in reversed(experiments.history(connection)):
            ids = booked.get(run.number, set()) - {each.campaign for each in found}
            if ids and _is_sound(connection, run):
                arms = [experiment_campaigns.of_arm(connection, arm, ids) for arm in _arms(run)]
                found += (
                    MeasuredLift(**asdict(each), started_at=run.started_at, ended_at=run.ended_at)
                    for id in ids
                    for each in for_advertiser(run.experiment, arms, id)
                )
        return sorted(found, key=lambda each: each.campaign)

    return await backend.read(query)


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
        sums = [
            ArmSums(
                experiments.days(connection, a),
                experiments.moments(connection, a),
                experiment_campaigns.of_arm(connection, a),
            )
            for a in _arms(run)
        ]
        found = asdict(results(run.experiment, sums, experiment_campaigns.booked(connection, run.number)))
        listed = {n: ExperimentRun(n, r.experiment.id, r.started_at, r.ended_at) for n, r in runs.items()}
        currency = (rules.find(connection, run.number) or Rules()).currency
        return report(**found, currency=currency, experiment=listed[run.number], runs=list(listed.values()))

    return await backend.read(query)
