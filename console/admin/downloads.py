"""Naming a file that the browser saves."""

import re
from collections.abc import Iterable
from urllib.parse import quote


def attachment(parts: Iterable[str], extension: str) -> dict[str, str]:
    """The header for a name such as statement-Acme-2026-03.csv."""
    name = "-".join(re.findall(r"\w+", " ".join(parts))) + f".{extension}"
    plain = re.sub(r"[^!-~]", "_", name)
    return {"Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"}
