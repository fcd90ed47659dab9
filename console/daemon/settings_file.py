"""Reading and writing `settings.toml`."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import inspect

from agents.monitor.http.geography import open_geography
from console.daemon.home import write_whole
from core.campaigns.rules import UPLOADED_IMAGE
from core.campaigns.schedule import parse_zone
from core.common.errors import UserError
from core.common.forms import Mistakes, fill
from core.common.mail_addresses import is_mail_address
from core.common.network import TrustedProxies
from core.common.settings import Settings
from core.common.settings.mail import MailSettings
from core.common.settings.section import Section
from core.common.urls import Site, parse_url


def _commented(section: Section) -> Iterator[str]:
    kind = inspect.type_info(type(section))
    assert isinstance(kind, inspect.StructType)
    yield from (f"# {section.__doc__}", "")
    for field in kind.fields:
        value = getattr(section, field.name)
        if isinstance(value, Section):
            yield from (f"[{field.name}]", *_commented(value))
            continue
        assert isinstance(field.type, inspect.Metadata)
        yield f"# {(field.type.extra_json_schema or {})['description']}"
        # Only `sites` is live, so that a later release's better defaults reach those who changed nothing.
        yield f"{'' if field.name == 'sites' else '# '}{field.name} = {tomlkit.item(value).as_string()}"
        yield ""


def template() -> str:
    return "\n".join(_commented(Settings()))


def with_sites(known: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """A known site that is given in another spelling, such as https for http, takes that spelling."""
    return tuple({Site.parse(site).name: site for site in (*known, *given)}.values())


def _put(document: tomlkit.TOMLDocument, values: Mapping[str, Any]) -> str:
    for name, value in values.items():
        section, _, key = name.rpartition(".")
        (document.setdefault(section, tomlkit.table()) if section else document)[key] = value
    return tomlkit.dumps(document)


def save(file: Path, values: Mapping[str, Any]) -> None:
    """Set some values, by dotted name, and keep the rest of the file as it is."""
    write_whole(file, _put(tomlkit.parse(file.read_text("utf-8-sig")), values))


def save_sites(file: Path, sites: Sequence[str]) -> None:
    save(file, {"sites": list(sites)})


def load(file: Path) -> Settings:
    """Make the file if there is none."""
    if not file.exists():
        write_whole(file, template())
    try:
        settings = fill(Settings, tomllib.loads(file.read_text("utf-8-sig")))
        check(settings)
    except Mistakes as mistakes:
        raise UserError("\n".join(f"{file}: {mistake}" for mistake in mistakes.found)) from None
    except (ValueError, UserError) as error:
        raise UserError(f"{file}: {error}") from None
    return settings


def written(file: Path) -> set[str]:
    """The dotted names of the settings in its sections."""
    tables = tomllib.loads(file.read_text("utf-8-sig")).items()
    return {f"{section}.{key}" for section, table in tables if isinstance(table, dict) for key in table}


def for_backup(file: Path, site_wide: Mapping[str, Any]) -> str:
    """The file's text with the site's settings as they are in force, and without the servers' passwords."""
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else template())
    for section in ("cluster", "mail"):
        document.pop(section, None)
    return _put(document, site_wide)


def _check_mail(mail: MailSettings) -> None:
    if not mail.host and mail.alerts_to:
        raise UserError("mail.alerts_to: name your SMTP server too, as mail.host.")
    if mail.host and not is_mail_address(mail.sender):
        raise UserError("mail.sender: write the address that mail comes from, like ads@example.org")
    for address in mail.alerts_to:
        if not is_mail_address(address):
            raise UserError(f'mail.alerts_to: {address!r} is no address. Write a list like ["a@example.org"]')
    if mail.user and mail.security == "none":
        raise UserError("mail.security: the password would be sent in the clear. Use starttls or tls.")


def check(settings: Settings) -> None:
    """Whatever would otherwise fail inside an agent."""
    server = settings.server
    settings.scope()
    _check_mail(settings.mail)
    parse_zone(settings.billing.timezone)
    TrustedProxies(server.trusted_proxies)
    open_geography(server.geoip_file)
    if server.geoip_file and not Path(server.geoip_file).is_absolute():
        raise UserError("geoip_file: give the file's full path.")
    if settings.privacy.retention_days < settings.billing.conversion_window_days:
        raise UserError(
            "retention_days: clicks would go before their orders came. Lower conversion_window_days too."
        )
    if settings.publisher.logo and not UPLOADED_IMAGE.fullmatch(settings.publisher.logo):
        raise UserError("logo: give the name that `smarttarget image add FILE` prints.")
    if server.public_url and not parse_url(server.public_url):
        raise UserError("public_url: write it like https://ads.example.org")
