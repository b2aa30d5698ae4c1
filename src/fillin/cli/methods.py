"""`fillin methods`."""

import inspect
from typing import Annotated

from typer import Argument

from fillin.cli.console import console


def methods(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Describe this method in full.")
    ] = None,
) -> None:
    """List the methods and their settings."""
    from rich.table import Table

    from fillin.methods.registry import CLASS_NAMES, method_class, settings_of

    if name is not None:
        method = method_class(name)
        print(f"{method.name}: {inspect.getdoc(method)}")
        defaults = " ".join(f"--set {key}={value}" for key, value in settings_of(method).items())
        print(f"\nDefaults: {defaults}" if defaults else "\nIt has no settings.")
        return
    table = Table(box=None, pad_edge=False)
    table.add_column("method", no_wrap=True, style="bold")
    table.add_column("what it does")
    table.add_column("settings", max_width=30)
    families: dict[str, list[tuple[str, str, str]]] = {}
    for method in map(method_class, CLASS_NAMES):
        summary = (inspect.getdoc(method) or "").partition("\n")[0]
        row = f"  {method.name}", summary, ", ".join(settings_of(method))
        families.setdefault(method.family, []).append(row)
    for family, rows in families.items():
        table.add_row(family, style="dim")
        for row in rows:
            table.add_row(*row)
    screen = console(stderr=False)
    screen.print(table)
    screen.print("\n`fillin methods NAME` says more. Change a setting with --set NAME=VALUE.")
