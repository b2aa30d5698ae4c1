"""Write `api.md` and `commands.md` from the docstrings and `--help`: `python docs/generate.py`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import click
from docstring_parser.google import parse

import fillin
from fillin.cli.app import COMMANDS
from fillin.cli.commands import as_command
from fillin.comparison.result import Comparison
from fillin.core.reportable import Reportable
from fillin.imputation.multiple.imputations import Imputations
from fillin.methods.registry import all_methods, description, settings_of

# Each section's heading, the page that explains it, and its names in `fillin`.
SECTIONS = [
    ("Filling", "filling.md", "impute intervals find_rules Imputer"),
    (
        "Multiple imputation",
        "multiple-imputation.md",
        "impute_many Imputations pool joint_test likelihood_ratio_test pool_contrasts "
        "pool_predictions pool_r_squared",
    ),
    ("Recommending", "recommending.md", "Recommender score_lists"),
    ("Comparing", "comparing.md", "compare Comparison ampute grmm datasets"),
    ("Reports", "reports.md", "profile Reportable"),
    ("Files", "files.md", "read save load"),
    (
        "Errors and warnings",
        "filling.md#warnings",
        "FillinError FillinWarning GapsLeftWarning AssumptionWarning AbsentRowsWarning "
        "BrokenRuleWarning UnreliableWarning InputWarning OutputWarning UnknownIdWarning",
    ),
    ("The rest", "", "warm_up"),
]
# Users get these as results and never build one, so only these members are theirs.
RESULTS = {
    Imputations: "fit analyse shift tipping_point describe summary overimpute long write",
    Comparison: "leaderboard runs verdict call",
    Reportable: "to_html charts figure",
}
_INTERNAL = {"to_record", "get_params", "set_params", "get_feature_names_out"}
_EVERYWHERE = {"random_state", "n_jobs"}
_NOTICE = "<!-- Written by docs/generate.py. Edit the docstrings and the options' help. -->"
_API = """# The Python API

Frames of results come in the library of the input, or pandas where there is none. Two arguments
mean the same in every call that has them.

| Argument | Meaning |
|---|---|
| `random_state` | the seed. One seed gives one result, whatever `n_jobs` is. |
| `n_jobs` | the threads to use. By default all cores, within a container's quota and \
`OMP_NUM_THREADS`, which joblib sets. |
"""
_COMMANDS = """# The command line

Without `-o`, data goes to standard output. Progress and summaries go to standard error, and `-` is
standard input. A mistake gives one line and the exit status 1, or 2 for a wrong option.
`FILLIN_TRACEBACK=1` shows the traceback instead. `fillin COMMAND -h` lists all of a command's
options. On this page, those that several commands share come last.
"""


def public() -> Iterator[tuple[str, str, object]]:
    """Yield the section, the name and the object of all that has an entry, but the methods."""
    results = {each.__name__: each for each in RESULTS}
    for heading, _, names in SECTIONS:
        for name in names.split():
            found = results.get(name) or getattr(fillin, name)
            if inspect.ismodule(found):
                members = found.__all__
            else:
                yield heading, name, found
                own = vars(found) if inspect.isclass(found) else ()
                own = [
                    each
                    for each in own
                    if each[0] != "_" and inspect.isfunction(getattr(found, each))
                ]
                members = RESULTS[found].split() if found in RESULTS else own
            for member in members:
                if member not in _INTERNAL:
                    yield heading, f"{name}.{member}", getattr(found, member)


def arguments(found: object) -> list[inspect.Parameter]:
    """List the arguments that a user passes: none to a result's class, a property or an error."""
    if found in RESULTS or not callable(found) or hasattr(found, "with_traceback"):
        return []
    listed = inspect.signature(found).parameters.values()
    return [each.replace(annotation=each.empty) for each in listed if each.name != "self"]


def _entry(name: str, signature: object, docstring: str, stated: dict[str, str]) -> Iterator[str]:
    """Describe one name. `stated` has the entry that first gave each row, which others cite."""
    parsed = parse(docstring)
    yield f"### {name}"
    if signature:
        yield f"`{signature}`"
    yield from filter(None, [parsed.short_description, parsed.long_description])
    attribute = "Setting" if name.startswith("methods.") else "Attribute"
    for kind, title in ("param", "Argument"), ("attribute", attribute):
        rows, cited = [], defaultdict(list)
        for each in parsed.params:
            if each.args[0] == kind and not _EVERYWHERE.issuperset(each.arg_name.split(", ")):
                names = f"`{each.arg_name.replace(', ', '`, `')}`"
                row = f"| {names} | {' '.join(each.description.split())} |"
                if (first := stated.setdefault(row, name)) == name:
                    rows.append(row)
                else:
                    cited[first].append(names)
        for first, names in cited.items():
            link = f"[`{first}`](#{first.lower().replace('.', '')})"
            rows.append(f"| {', '.join(names)} | as in {link}. |")
        if rows:
            yield "\n".join([f"| {title} | Meaning |", "|---|---|", *rows])
    if returned := re.search(r"^Returns:\n((?: +.*\n?)+)", docstring, re.MULTILINE):
        text = " ".join(returned[1].split())
        yield f"Returns {text[0].lower()}{text[1:]}"


def api() -> str:
    """Describe each public name, and then each method's settings."""
    blocks, entries, stated = [_NOTICE, _API.strip()], list(public()), {}
    for heading, page, _ in SECTIONS:
        blocks += [f"## {heading}", *[f"[The manual]({page}) has examples."] * bool(page)]
        for name, found in (entry[1:] for entry in entries if entry[0] == heading):
            called = inspect.isfunction(found) or arguments(found)
            signature = called and f"{name.rpartition('.')[2]}{inspect.Signature(arguments(found))}"
            blocks += _entry(name, signature, inspect.getdoc(found), stated)
    blocks += ["## Methods", "[The manual](methods.md) says which to choose."]
    for method in sorted(all_methods(), key=lambda each: each.name):
        name = type(method).__name__
        settings = ", ".join(f"{key}={value!r}" for key, value in settings_of(method).items())
        named = f'{name}({settings})`, or `"{method.name}"'
        blocks += _entry(f"methods.{name}", named, description(type(method)), stated)
    return "\n\n".join(blocks) + "\n"


def commands() -> str:
    """Describe each command with its own options, and then the options that commands share."""
    blocks, takers, about = [_NOTICE, _COMMANDS.strip()], defaultdict(list), {}
    for name in COMMANDS:
        command = as_command(getattr(import_module(f"fillin.cli.{name}"), name))
        context = click.Context(command)
        usage = " ".join(["fillin", name, *command.collect_usage_pieces(context)])
        about[name] = [f"## fillin {name}", f"`{usage}`", command.help]
        for option in command.params:
            if isinstance(option, click.Option):
                takers[option.get_help_record(context)].append(name)
    groups = defaultdict(list)
    for record, names in takers.items():
        groups[tuple(names)].append(record)
    for name in COMMANDS:
        blocks += [*about[name], *_options(groups.pop((name,), []))]
    blocks.append("## Shared options")
    for names, records in sorted(groups.items(), key=lambda group: -len(group[0])):
        blocks += [f"### Of {', '.join(names[:-1])} and {names[-1]}", *_options(records)]
    return "\n\n".join(blocks) + "\n"


def _options(records: list[tuple[str, str]]) -> list[str]:
    if not records:
        return []
    formatter = click.HelpFormatter(width=100)
    formatter.write_dl(records)
    return [f"```text\n{formatter.getvalue()}```"]


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for name, write in PAGES.items():
        Path(__file__).with_name(name).write_text(write(), encoding="utf-8")
