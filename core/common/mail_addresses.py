import re

_ADDRESS = re.compile(r'[^@\s,;<>()":\\]+@[^@\s,;<>()":\\]+')


def is_mail_address(text: str) -> bool:
    """Whether it is one bare address, which can stand in a header as it is."""
    return text.isprintable() and _ADDRESS.fullmatch(text) is not None
