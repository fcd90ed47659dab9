"""Commands for alerts and weekly reports by mail."""

import click

from console.cli.commands.base import Invocation, invoked
from console.cli.output import say
from core.common.errors import UserError


@click.group()
def mail() -> None:
    """Send alerts and advertisers' weekly reports."""


@mail.command("test")
@invoked
def send_test(invocation: Invocation) -> None:
    """Send a test through the SMTP server of the settings."""
    invocation.show(
        invocation.api.post("mail/test"), lambda answer: say(f"Sent to {', '.join(answer['to'])}.")
    )


@mail.command("send")
@invoked
def send(invocation: Invocation) -> None:
    """Send what is due now. The daemon does so by itself every five minutes."""
    answer = invocation.api.post("mail/send")
    sent = f"Sent {answer['alerts']:,} alerts and {len(answer['reports']):,} weekly reports."
    invocation.show(answer, lambda _: say(sent))
    if answer["problems"]:
        raise UserError("\n".join(dict.fromkeys(answer["problems"])))


COMMANDS = (mail,)
