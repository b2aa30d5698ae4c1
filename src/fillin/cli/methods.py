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
    from rich.text import Text

    from fillin.methods.registry import CLASS_NAMES, method_class, settings_of

    if name is not None:
        method = method_class(name)
        about = (inspect.getdoc(method) or "").replace("\nAttributes:", "\nSettings:")
        print(f"{method.name}: {about}")
        defaults = " ".join(f"--set {key}={value}" for key, value in settings_of(method).items())
        print(f"\nDefaults: {defaults}" if defaults else "\nIt has no settings.")
        return
    table = Table(box=None, pad_edge=False, show_header=False)
    table.add_column(no_wrap=True, style="bold")
    families: dict[str, list[tuple[str, Text]]] = {}
    for method in map(method_class, CLASS_NAMES):
        text = Text((inspect.getdoc(method) or "").partition("\n")[0])
        if settings := settings_of(method):
            text.append(f" Settings: {', '.join(settings)}.", style="dim")
        families.setdefault(method.family, []).append((f"  {method.name}", text))
    for family, rows in families.items():
        table.add_row(family, "", style="dim")
        for row in rows:
            table.add_row(*row)
    screen = console(stderr=False)
    screen.print(table)
    screen.print("\n`fillin methods NAME` says more. Change a setting with --set NAME=VALUE.")
