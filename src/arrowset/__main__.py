"""`python -m arrowset` is the `arrowset` command."""

from arrowset.cli.main import main

if __name__ == "__main__":
    main()
