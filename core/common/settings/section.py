"""The building blocks of settings: each field's description becomes its comment in `settings.toml`."""

import msgspec


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of `settings.toml`. Every field has a default."""


def about(description: str, least: float | None = None, most: float | None = None) -> msgspec.Meta:
    """Describe and bound a setting: `Annotated[int, about("Pages fetched at once.", 1, 64)]`."""
    return msgspec.Meta(description=description, ge=least, le=most)
