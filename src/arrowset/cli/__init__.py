"""The `arrowset` command, one file a subcommand."""
