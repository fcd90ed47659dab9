"""Handing a message to the operator's SMTP server."""

import smtplib
import ssl
from collections.abc import Sequence
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import NamedTuple

from core.common.errors import UserError
from core.common.settings.mail import MailSettings

TIMEOUT_S = 20


class Letter(NamedTuple):
    to: Sequence[str]
    subject: str
    text: str


def _message(letter: Letter, sender: str, name: str) -> EmailMessage:
    user, _, domain = sender.rpartition("@")
    message = EmailMessage()
    message["From"] = Address(" ".join(name.split()), user, domain)
    message["To"] = ", ".join(letter.to)
    message["Subject"] = " ".join(letter.subject.split())
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=domain)
    message["Auto-Submitted"] = "auto-generated"  # which keeps out-of-office replies away
    message.set_content(letter.text, cte="quoted-printable")
    return message


def _connect(mail: MailSettings) -> smtplib.SMTP:
    if mail.security == "tls":
        return smtplib.SMTP_SSL(mail.host, mail.port, timeout=TIMEOUT_S, context=ssl.create_default_context())
    return smtplib.SMTP(mail.host, mail.port, timeout=TIMEOUT_S)


def _cause(error: OSError | UnicodeError) -> str:
    match error:
        case smtplib.SMTPRecipientsRefused(recipients=refused):
            return "; ".join(
                f"{to}: {code} {text.decode(errors='replace')}" for to, (code, text) in refused.items()
            )
        case smtplib.SMTPResponseException(smtp_code=code, smtp_error=bytes(text)):
            return f"{code} {text.decode(errors='replace')}"
    return str(error)


def send(letter: Letter, mail: MailSettings, sender_name: str) -> None:
    """This blocks. It succeeds if the server takes the letter for any of its recipients."""
    try:
        with _connect(mail) as server:
            if mail.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if mail.user:
                server.login(mail.user, mail.password)
            server.send_message(_message(letter, mail.sender, sender_name))
    except (OSError, UnicodeError) as error:
        raise UserError(f"Mail can't be sent through {mail.host}:{mail.port}: {_cause(error)}") from None
