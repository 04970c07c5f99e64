"""`answerseal log`."""

import click

from answerseal.cli._log_verify import verify


@click.group(commands=[verify])
def log() -> None:
    """The log of decisions, which shows what is missing."""
