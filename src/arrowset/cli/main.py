"""The entry point. It turns the errors that users can mend into one line and a non-zero exit."""

import signal
import sys

import click

from arrowset.cli.cache import cache
from arrowset.cli.prepare import prepare
from arrowset.cli.show import show
from arrowset.cli.terminal import harmless
from arrowset.cli.verify import verify
from arrowset.errors import ArrowsetError


@click.group(commands=[prepare, show, cache, verify], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="arrowset")
def arrowset() -> None:
    """From raw files to training batches."""


def main() -> None:
    """Run the command line."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that staged output is removed.
    try:
        arrowset()
    except (ArrowsetError, OSError) as error:
        sys.exit(f"Error: {harmless(' '.join(str(error).splitlines()))}")
