"""`fillin methods`."""

import inspect
from typing import Annotated

from fillin.cli.commands import Positional
from fillin.cli.console import console


def methods(
    name: Annotated[
        str | None, Positional(metavar="[NAME]", help="Describe this method in full.")
    ] = None,
) -> None:
    """List the methods and their settings."""
    from rich.table import Table
    from rich.text import Text

    from fillin.methods.registry import all_methods, description, method_class, settings_of

    if name is not None:
        method = method_class(name)
        about = description(method).replace("\nAttributes:", "\nSettings:")
        print(f"{method.name}: {about}")
        defaults = " ".join(f"--set {key}={value}" for key, value in settings_of(method).items())
        print(f"\nDefaults: {defaults}" if defaults else "\nIt has no settings.")
        return
    table = Table(box=None, pad_edge=False, show_header=False)
    table.add_column(no_wrap=True, style="bold")
    listed = all_methods()
    for family in dict.fromkeys(each.family for each in listed):
        members = [each for each in listed if each.family == family]
        table.add_row(family, "", style="dim")
        for each in sorted(members, key=lambda member: member.name):
            text = Text((inspect.getdoc(each) or "").partition("\n")[0])
            if settings := settings_of(each):
                text.append(f" Settings: {', '.join(settings)}.", style="dim")
            table.add_row(f"  {each.name}", text)
    screen = console(stderr=False)
    screen.print(table)
    screen.print("\n`fillin methods NAME` says more. Change a setting with --set NAME=VALUE.")
