"""`arrowset verify`: check a saved dataset against its checksums."""

import warnings

import click

from arrowset.cli.terminal import harmless
from arrowset.io.locations import public
from arrowset.io.saved.read import NoChecksumsWarning, open_saved


@click.command()
@click.argument("path")
def verify(path: str) -> None:
    """Check every byte of the dataset saved at PATH.

    Exits with 1 and names the damaged files, if there are any.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", NoChecksumsWarning)
        opened = open_saved(path, None, verify=True)
    views = [saved.view for saved in (opened.values() if isinstance(opened, dict) else [opened])]
    counts = f"{sum(view.num_rows for view in views):,} rows in {sum(len(view.files) for view in views):,} data files"
    unchecked = [str(warning.message) for warning in caught if warning.category is NoChecksumsWarning]
    for line in unchecked or [f"{public(path)} matches its checksums."]:
        click.echo(harmless(line))
    click.echo(f"Read {counts}.")
