"""From one version of the rules to the next."""

import difflib
from collections.abc import Iterator

import msgspec
import yaml
from msgspec.structs import replace

from core.campaigns.records import Record
from core.campaigns.rules import Campaign, Rules, RulesFile
from core.common.errors import UserError

MAX_ADS = 50_000


def merged(current: Rules, file: RulesFile, *, prune: bool) -> Rules:
    """Merge by campaign id. Pauses and ends stay as they are."""
    if prune and file.campaigns is None:
        raise UserError(
            "The file names no campaigns, so --prune would archive all. Say `campaigns: []` if so."
        )
    campaigns = {} if prune else _by_id(current)
    campaigns.update((campaign.id, campaign) for campaign in file.campaigns or ())
    if sum(len(campaign.ads) for campaign in campaigns.values()) > MAX_ADS:
        raise UserError(f"That would make more than {MAX_ADS:,} ads. Archive old campaigns with --prune.")
    return replace(
        current,
        targeting=file.targeting or current.targeting,
        experiment=file.experiment or current.experiment,
        campaigns=tuple(campaigns.values()),
    )


def overwrites(base: Rules, current: Rules, edited: Campaign) -> bool:
    """Whether saving a campaign that was edited from `base` would undo someone else's change."""
    now = _by_id(current).get(edited.id)
    if now and not edited.currency:
        edited = replace(edited, currency=now.currency)
    return now not in (_by_id(base).get(edited.id), edited)


def following(old: Rules, new: Rules, version: int) -> Rules:
    """Any change to the experiment starts a run of its own, a rollback too, so that results never mix.

    So does a change of currency.
    """
    goes_on = (new.experiment, new.currency) == (old.experiment, old.currency)
    return replace(new, experiment_run=old.experiment_run if goes_on else version)


def _by_id(rules: Rules) -> dict[str, Campaign]:
    return {campaign.id: campaign for campaign in rules.campaigns}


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
    before, after = _by_id(old), _by_id(new)
    for id in before | after:
        if (was := before.get(id)) != (now := after.get(id)):
            yield "added" if was is None else "archived" if now is None else "changed", id, was, now


def summary(old: Rules, new: Rules) -> dict[str, list[str]]:
    """Campaign ids by what happens to them."""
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
