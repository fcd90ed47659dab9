"""Taking back one version's change, key by key, so that later changes to other keys stay."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from core.campaigns.changes import LISTS, Part, by_id
from core.campaigns.placements import Cost
from core.campaigns.records import Record
from core.campaigns.rules import Ad, Experiment, Pricing, Rules
from core.common.errors import UserError
from core.common.forms import Mistakes, fill

Key = tuple[str, ...]  # such as ("campaigns", "spring", "budget", "total")

_WHOLE = Pricing | Cost | Experiment  # a price means nothing without its model, nor an arm without the others


def action(number: int) -> str:
    """What the history calls an undo."""
    return f"undo {number}"


def still_standing(actions: Mapping[int, str]) -> list[int]:
    """These versions, newest first, less each pair of a change and its undo."""
    undoing, cancelled = {action(number): number for number in actions}, set[int]()
    for number in sorted(actions, reverse=True):
        if number not in cancelled and actions[number] in undoing:
            cancelled |= {number, undoing[actions[number]]}
    return sorted(actions.keys() - cancelled, reverse=True)


def _parts(value: object) -> dict[str, Any] | None:
    """By key or id. None for a value that changes as a whole."""
    if isinstance(value, Record) and not isinstance(value, _WHOLE):
        return asdict(value)
    if isinstance(value, tuple) and value and isinstance(value[0], Ad):
        return {ad.id: ad for ad in value}
    return value if isinstance(value, dict) else None


def _editable(rules: Rules) -> dict[str, Any]:
    return {
        "targeting": rules.targeting,
        "experiment": rules.experiment,
        **{part: by_id(rules, part) for part in LISTS},
        "paused": dict.fromkeys(rules.paused, True),
        "ended": dict.fromkeys(rules.ended, True),
    }


def _changed(old: object, new: object, key: Key = ()) -> Iterator[Key]:
    if old == new:
        return
    before, after = _parts(old), _parts(new)
    if before is None or after is None:
        yield key
        return
    if isinstance(old, tuple) and [id for id in before if id in after] != [
        id for id in after if id in before
    ]:
        yield key  # the ads are in another order
    for name in before | after:
        yield from _changed(before.get(name), after.get(name), (*key, name))


def _keys(old: Rules, new: Rules) -> list[Key]:
    """An end counts as a change of the pause too, even of a campaign that was paused already."""
    keys = _changed(_editable(old), _editable(new))
    return [("paused", key[1]) if key[0] == "ended" else key for key in keys]


def _reverted(old: Any, new: Any, now: Any) -> Any:
    """`now`, with all that differs between `old` and `new` as it was in `old`."""
    if old == new:
        return now
    if now == new:
        return old
    before, after, present = _parts(old), _parts(new), _parts(now)
    if before is None or after is None or present is None:
        return old
    order = before | present if list(present) == list(after) else present | before  # a later order stays
    parts = {name: _reverted(before.get(name), after.get(name), present.get(name)) for name in order}
    if isinstance(now, Record):
        return _rebuilt(now, parts)
    kept = {name: part for name, part in parts.items() if part is not None}
    return tuple(kept.values()) if isinstance(now, tuple) else kept


def _rebuilt(record: Record, parts: dict[str, Any]) -> Record:
    """Unchecked, since it is checked as a whole, where a mistake can be named."""
    rebuilt = replace(record)
    for name, part in parts.items():
        msgspec.structs.force_setattr(rebuilt, name, part)
    return rebuilt


def _in_words(key: Key) -> str:
    match key:
        case ("paused", id):
            return f"whether campaign {id} is paused or ended"
        case (part, id, *rest) if part in LISTS:
            return f"`{'.'.join(rest)}` of {part[:-1]} {id}" if rest else f"{part[:-1]} {id}"
    return f"`{'.'.join(key)}`"


def _overlap_with(keys: list[Key]) -> Callable[[Key], bool]:
    """A test of whether a key is one of these, lies in one, or holds one."""
    own, around = set(keys), {key[:n] for key in keys for n in range(1, len(key))}
    return lambda key: key in around or any(key[: n + 1] in own for n in range(len(key)))


def _check_untouched(keys: list[Key], later: Iterable[tuple[int, Rules, Rules]]) -> None:
    overlaps = _overlap_with(keys)
    for number, old, new in later:
        for key in _keys(old, new):
            if overlaps(key):
                raise UserError(
                    f"version {number} has changed {_in_words(key)} since. "
                    "Undo that version first, or edit the rules."
                )


def _checked(part: Part, id: str, record: Record) -> Record:
    try:
        return fill(LISTS[part], msgspec.json.decode(msgspec.json.encode(record)))
    except Mistakes as mistakes:
        raise UserError(
            f"beside the later changes, {part[:-1]} {id} would be wrong. {mistakes.found[0]}"
        ) from None


def undone(old: Rules, new: Rules, current: Rules, later: Iterable[tuple[int, Rules, Rules]]) -> Rules:
    """`current` without the change from `old` to `new`. `later` has each version since, before and after."""
    if ended := new.ended - old.ended:
        raise UserError(f"it ended campaign {min(ended)} for good. To run it again, give it a new id.")
    if old.campaigns and old.currency != new.currency:
        raise UserError("it followed the setting billing.currency. Change that instead.")
    keys = _keys(old, new)
    if not any(map(_overlap_with(keys), _keys(old, current))):  # it is as it was already
        return current
    _check_untouched(keys, later)
    wanted = _reverted(_editable(old), _editable(new), _editable(current))
    edited = {key[:2] for key in keys if len(key) > 2}
    lists: dict[str, Any] = {
        part: tuple(_checked(part, id, r) if (part, id) in edited else r for id, r in wanted[part].items())
        for part in LISTS
    }
    return replace(
        current,
        targeting=wanted["targeting"],
        experiment=wanted["experiment"],
        **lists,
        paused=frozenset(wanted["paused"]) | current.ended,
        topic_words=old.topic_words | current.topic_words,
    )
