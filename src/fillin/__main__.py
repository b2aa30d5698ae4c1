"""Run the command line as `python -m fillin`."""

from fillin.cli.app import main

main()
