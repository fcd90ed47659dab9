"""What all the rules' records are made of."""

from typing import Annotated

import msgspec
from msgspec import Meta

from core.common.forms import Invalid

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Url = Annotated[str, Meta(min_length=1, max_length=2000)]


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


def require(holds: object, field: str, problem: str) -> None:
    if not holds:
        raise Invalid(field, problem)
