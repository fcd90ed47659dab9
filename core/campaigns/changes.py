"""From one version of the rules to the next."""

import difflib
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import yaml
from msgspec.structs import replace

from core.campaigns.advertisers import Advertiser
from core.campaigns.placements import Placement
from core.campaigns.records import Record
from core.campaigns.rules import Campaign, Experiment, RankingPolicy, Rules, RulesFile
from core.common.errors import UserError

MAX_ADS = 50_000
MAX_RECORDS = 10_000  # of advertisers, and of placements

Part = Literal["campaigns", "advertisers", "placements", "targeting", "experiment"]
LISTS: dict[Part, type[Record]] = {"advertisers": Advertiser, "placements": Placement, "campaigns": Campaign}
PARTS: dict[Part, type[Record]] = {"targeting": RankingPolicy, "experiment": Experiment, **LISTS}


def by_id(rules: Rules | RulesFile, part: Part) -> dict[str, Any]:
    """The records of one of the `LISTS`. Placements are matched in any case, here as in serving."""
    spelling = str.lower if part == "placements" else str
    return {spelling(record.id): record for record in getattr(rules, part) or ()}


def merged(current: Rules, file: RulesFile, *, prune: bool) -> Rules:
    """Merge by id. Pauses and ends stay as they are. Only the lists that the file has are pruned."""
    if prune and file.campaigns is None:
        raise UserError(
            "The file names no campaigns, so --prune would archive all. Say `campaigns: []` if so."
        )
    lists: dict[str, Any] = {
        part: tuple((({} if prune else by_id(current, part)) | by_id(file, part)).values())
        for part in LISTS
        if getattr(file, part) is not None
    }
    new = replace(
        current,
        targeting=file.targeting or current.targeting,
        experiment=file.experiment or current.experiment,
        **lists,
    )
    if sum(len(campaign.ads) for campaign in new.campaigns) > MAX_ADS:
        raise UserError(f"That would make more than {MAX_ADS:,} ads. Archive old campaigns with --prune.")
    if max(len(new.advertisers), len(new.placements)) > MAX_RECORDS:
        raise UserError(f"That would make more than {MAX_RECORDS:,} advertisers or placements.")
    return new


def file_of(part: Part, record: Record) -> RulesFile:
    """The rules file that holds this record alone."""
    parts: dict[str, Any] = {part: (record,) if part in LISTS else record}
    return RulesFile(**parts)


def overwrites(base: Rules, current: Rules, part: Part, edited: Record) -> bool:
    """Whether saving a record that was edited from `base` would undo someone else's change."""
    if part not in LISTS:
        return getattr(current, part) not in (getattr(base, part), edited)
    (id,) = by_id(file_of(part, edited), part)
    now = by_id(current, part).get(id)
    if now and isinstance(edited, Campaign) and not edited.currency:
        edited = replace(edited, currency=now.currency)
    return now not in (by_id(base, part).get(id), edited)


def following(old: Rules, new: Rules, version: int) -> Rules:
    """Any change to the experiment starts a run of its own, a rollback too, so that results never mix.

    So does a change of currency.
    """
    goes_on = (new.experiment, new.currency) == (old.experiment, old.currency)
    return replace(new, experiment_run=old.experiment_run if goes_on else version)


def as_yaml(value: object) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text: str = yaml.dump(msgspec.to_builtins(value), Dumper=dumper, sort_keys=False, allow_unicode=True)
    return text


def _differences(old: Rules, new: Rules) -> Iterator[tuple[str, str, Record | None, Record | None]]:
    if old.targeting != new.targeting:
        yield "changed", "targeting", old.targeting, new.targeting
    if old.experiment != new.experiment:
        ran, runs = (rules.experiment if rules.experiment.arms else None for rules in (old, new))
        if ran or runs:
            yield "restarted" if ran and runs else "started" if runs else "ended", "experiment", ran, runs
    for part in LISTS:
        before, after = by_id(old, part), by_id(new, part)
        gone, kind = ("archived", "") if part == "campaigns" else ("removed", f"{part[:-1]} ")
        for id in before | after:
            if (was := before.get(id)) != (now := after.get(id)):
                verb = (
                    "launched" if part == "campaigns" and was and now and was.draft > now.draft else "changed"
                )
                yield "added" if was is None else gone if now is None else verb, kind + id, was, now


def summary(old: Rules, new: Rules) -> dict[str, list[str]]:
    """Campaign ids, and names such as "placement side", by what happens to them."""
    changes = {
        "paused": sorted(new.paused - new.ended - old.paused),
        "resumed": sorted(old.paused - new.paused),
        "ended": sorted(new.ended - old.ended),
    }
    if old.currency != new.currency and old.campaigns:
        changes["changed"] = ["currency"]
    for verb, id, _, _ in _differences(old, new):
        changes.setdefault(verb, []).append(id)
    return {verb: ids for verb, ids in changes.items() if ids}


def diff(old: Rules, new: Rules) -> str:
    lines = []
    for verb, id, *sides in _differences(old, new):
        was, now = (as_yaml(side).splitlines() if side else [] for side in sides)
        lines += [f"@@ {verb}: {id}"]
        lines += [line for line in list(difflib.unified_diff(was, now, n=2))[2:] if not line.startswith("@@")]
    return "\n".join(lines)
