"""The `smarttarget` command."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from console.cli.commands import (
    access,
    agents,
    audience,
    experiments,
    files,
    learning,
    lifecycle,
    mail,
    migrate,
    planning,
    reports,
    rules,
    simulate,
    statements,
)
from console.cli.commands.base import Invocation, invoked, narrowed, shared_options


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@shared_options
@click.version_option(package_name="smarttarget")
@click.pass_context
def smarttarget(context: click.Context, /, **given: Any) -> None:
    """Smart Targeting: an ad server that learns your site. Try `smarttarget demo`."""
    if context.obj is None:  # the shell passes its own
        home, server, token = (os.environ.get(f"SMARTTARGET_{name}") for name in ("HOME", "SERVER", "TOKEN"))
        context.obj = Invocation(Path(home) if home else None, server, token)
    narrowed(context, given)


@smarttarget.command()
@invoked
def console(invocation: Invocation) -> None:
    """Open an interactive shell over these commands."""
    from console.cli.shell import interact

    interact(smarttarget, invocation)


for module in (
    lifecycle,
    files,
    migrate,
    access,
    mail,
    agents,
    rules,
    planning,
    learning,
    audience,
    reports,
    experiments,
    simulate,
    statements,
):
    for command in module.COMMANDS:
        smarttarget.add_command(command)


def main() -> None:
    variables = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    if next(iter(os.environ), "") in variables and sys.platform != "darwin":
        # setproctitle finds the command line by way of the first variable, so it must look before that is
        # replaced. Otherwise the daemon could not take its passwords out of `ps`.
        with suppress(ImportError):
            from setproctitle import getproctitle

            getproctitle()
    for variable in variables:
        os.environ[variable] = "1"  # the agents are the parallelism; this must come before numpy loads
    gc.set_threshold(50_000, 20, 50)  # imports and batches make many objects, and hardly any cycles
    smarttarget(prog_name="smarttarget")
