"""Write `api.md` and `commands.md` from the docstrings and `--help`: `python docs/generate.py`."""

import inspect
import io
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from docstring_parser.google import parse

import fillin
from fillin.cli.app import COMMANDS, run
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
_NOTICE = "<!-- Written by docs/generate.py. Edit the docstrings and the options' help. -->"
_API = """# The Python API

Frames of results come in the library of the input, or pandas where there is none. `n_jobs` is by
default all cores, within a container's quota and `OMP_NUM_THREADS`, which joblib sets.
"""
_COMMANDS = """# The command line

Without `-o`, data goes to standard output. Progress and summaries go to standard error, and `-` is
standard input. A mistake gives one line and the exit status 1, or 2 for a wrong option.
`FILLIN_TRACEBACK=1` shows the traceback instead.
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
                own = [it for it in own if it[0] != "_" and inspect.isfunction(getattr(found, it))]
                members = RESULTS[found].split() if found in RESULTS else own
            for member in members:
                if member not in _INTERNAL:
                    yield heading, f"{name}.{member}", getattr(found, member)


def arguments(found: object) -> list[inspect.Parameter]:
    """List the arguments that a user passes: none to a result's class, a property or an error."""
    if found in RESULTS or not callable(found) or hasattr(found, "with_traceback"):
        return []
    listed = inspect.signature(found).parameters.values()
    return [it.replace(annotation=it.empty) for it in listed if it.name != "self"]


def _entry(name: str, signature: object, docstring: str) -> Iterator[str]:
    parsed = parse(docstring)
    yield f"### {name}"
    if signature:
        yield f"`{signature}`"
    yield from filter(None, [parsed.short_description, parsed.long_description])
    attribute = "Setting" if name.startswith("methods.") else "Attribute"
    for kind, title in ("param", "Argument"), ("attribute", attribute):
        rows = [
            f"| `{it.arg_name.replace(', ', '`, `')}` | {' '.join(it.description.split())} |"
            for it in parsed.params
            if it.args[0] == kind
        ]
        if rows:
            yield "\n".join([f"| {title} | Meaning |", "|---|---|", *rows])
    if returned := re.search(r"^Returns:\n((?: +.*\n?)+)", docstring, re.MULTILINE):
        text = " ".join(returned[1].split())
        yield f"Returns {text[0].lower()}{text[1:]}"


def api() -> str:
    """Describe each public name, and then each method's settings."""
    blocks, entries = [_NOTICE, _API.strip()], list(public())
    for heading, page, _ in SECTIONS:
        blocks += [f"## {heading}", *[f"[The manual]({page}) has examples."] * bool(page)]
        for name, found in (entry[1:] for entry in entries if entry[0] == heading):
            called = inspect.isfunction(found) or arguments(found)
            signature = called and f"{name.rpartition('.')[2]}{inspect.Signature(arguments(found))}"
            blocks += _entry(name, signature, inspect.getdoc(found))
    blocks += ["## Methods", "[The manual](methods.md) says which to choose."]
    for method in sorted(all_methods(), key=lambda each: each.name):
        name = type(method).__name__
        settings = ", ".join(f"{key}={value!r}" for key, value in settings_of(method).items())
        named = f'{name}({settings})`, or `"{method.name}"'
        blocks += _entry(f"methods.{name}", named, description(type(method)))
    return "\n\n".join(blocks) + "\n"


def commands() -> str:
    """Show each command's help."""
    blocks = [_NOTICE, _COMMANDS.strip()]
    for name in COMMANDS:
        with patch.dict("os.environ", COLUMNS="100"), redirect_stdout(io.StringIO()) as printed:
            run([name, "--help"])
        blocks += [f"## fillin {name}", f"```text\n{printed.getvalue()}```"]
    return "\n\n".join(blocks) + "\n"


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for name, write in PAGES.items():
        Path(__file__).with_name(name).write_text(write(), encoding="utf-8")
