"""The settings that belong to the site and not to one machine, as values by dotted name."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from core.common.ids import stable_id
from core.common.settings import Settings

_OF_ONE_MACHINE = (
    "cluster.",
    "mail.",
    "server.admin_",
    "server.geoip_file",
    "server.host",
    "server.live_visitors",
    "server.port",
)


def _flat(settings: Settings) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in msgspec.json.decode(msgspec.json.encode(settings)).items():
        flat |= (
            {f"{name}.{key}": each for key, each in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat


_DEFAULTS = {name: value for name, value in _flat(Settings()).items() if not name.startswith(_OF_ONE_MACHINE)}


def stated(settings: Settings, written: Collection[str] = ()) -> dict[str, Any]:
    """Those that differ from the defaults, and those that are `written` out even so."""
    site_wide = ((name, value) for name, value in _flat(settings).items() if name in _DEFAULTS)
    return {name: value for name, value in site_wide if name in written or value != _DEFAULTS[name]}


def differences(stated: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """What is in force in place of any stated value."""
    return {name: value for name, value in _flat(settings).items() if stated.get(name, value) != value}


def fingerprint(values: Mapping[str, Any]) -> int:
    """Of those that need a restart."""
    at_start = {name: value for name, value in values.items() if not name.startswith("publisher.")}
    return stable_id(msgspec.json.encode(at_start, order="sorted").decode())


def changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each setting that differs, `from` its one value `to` the other."""
    pairs = ((name, before.get(name, usual), after.get(name, usual)) for name, usual in _DEFAULTS.items())
    return {name: {"from": old, "to": new} for name, old, new in pairs if old != new}


def revised(shared: Mapping[str, Any], before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """Only what a node's own file changed since its last start counts, so that a restart undoes nothing.

    Taking out a line brings back the default only if that line was in force.
    """
    dropped = {name for name in before.keys() - now.keys() if before[name] == shared.get(name)}
    kept = {name: value for name, value in shared.items() if name not in dropped}
    return kept | {name: value for name, value in now.items() if value != before.get(name)}


def applied(shared: Mapping[str, Any], own: Settings) -> Settings:
    nested: dict[str, Any] = {}
    for name, value in (
        _flat(own) | {name: shared.get(name, usual) for name, usual in _DEFAULTS.items()}
    ).items():
        section, _, key = name.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[key] = value
    return msgspec.convert(nested, Settings)
