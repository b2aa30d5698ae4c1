"""Every argument that a message advises can be pasted, in Python and on the command line.

To add a case, add a line to CASES: the file's content, and the command if it is not `impute`.
"""

import inspect
import io
import re
import shlex
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pytest

import fillin
from fillin.cli.app import run
from fillin.cli.spelling import as_option
from fillin.core.messages import Argument, Message, Setting, spelled
from fillin.methods.registry import CLASS_NAMES

READING = set(inspect.signature(fillin.read).parameters)
AGES = list(range(18, 60))


@dataclass
class Case:
    """A file, and a command whose Python twin takes the frame and then `arguments`."""

    content: str | bytes
    command: str = "impute"
    arguments: dict[str, Any] = field(default_factory=lambda: {"method": "mean"})


def column(*cells, name="x"):
    return f'row,"{name}"\n' + "".join(f'{row}.5,"{cell}"\n' for row, cell in enumerate(cells))


def ratings(name):
    cells = [1 + age % 5 for age in AGES]
    rows = (f"u{row % 7},i{row // 7},{cell}\n" for row, cell in enumerate(cells))
    return f"user,item,{name}\n" + "".join(rows)


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, column(*AGES))
    return content.getvalue()


CASES = {
    "a shape under mcar": Case(column(*AGES), "ampute", {"shape": "left"}),
    "a word among numbers": Case(column(*AGES, "about 3.0")),
    "a word with a quote": Case(column(*AGES, "didn't say", name="age, in years")),
    "a word like an option": Case(column(*AGES, "--rating", name="-x")),
    "a word with an equals sign": Case(column(*AGES, "a=b", name="x=y")),
    "a long remark": Case(column(*AGES, "the scale was broken " * 4 + "again")),
    "several words": Case(column(*AGES, "none", "refused", "<5")),
    "a limit": Case(column(*AGES, "<18")),
    "a word that may be a limit": Case(column(*AGES, "ND")),
    "a negative code": Case(column(*AGES, -200, -200, -200)),
    "a huge code": Case(column(*AGES, 1e20, 1e20, 1e20)),
    "two codes": Case(column(*AGES, 998, 998, 999, 999)),
    "a doubtful code": Case(column(*AGES, 99, 99, *[-1] * 2, 5, 0)),
    "a date as a code": Case(column("2024-01-05", "2024-03-05", "9999-12-31")),
    "dates in either order": Case(column("01/02/2024", "01/03/2024")),
    "dates in one order": Case(column("01.02.2024", "01.03.2024")),
    "a doubtful decimal mark": Case("a;b\n950;1\n1.234;2\n"),
    "a likely fraction": Case("a;b\n1.950;1\n1.234;2\n"),
    "a code like a gap": Case(column("DE", "NA", "FR", name="country")),
    "a lone row": Case("a,b\n"),
    "no header": Case("1,2,5\n1,7,3\n2,2,4\n3,9,1\n"),
    "one quoted cell a line": Case('"a,b"\n"1,x"\n"2,"\n'),
    "a long row": Case("a,b\n1,2\n3,4,5\n6,7\n8,9\n"),
    "a last record like a footer": Case("name,x\nAl,1\nBo,2\nCy,4\nMedian,3\n"),
    "a subtotal": Case("name,x\nAl,1\nBo,2\nSubtotal,3\nCy,4\nDi,5\n"),
    "a report": Case("Größen\n\nOrt;x\nKöln;1,5\nZürich;n/a\nBern;2,5\n".encode("cp1252")),
    "a column that may be ratings": Case(ratings("my points"), "recommend", {}),
    "a zip of two": Case(zipped("my table.csv", "other.csv")),
}


def advice_in(message):
    for part in message.parts if isinstance(message, Message) else ():
        yield from [part] if isinstance(part, Argument) else advice_in(part)


@contextmanager
def overheard():
    """Collect the messages that are built, be they errors, warnings or notes."""
    messages, build = [], Message.__new__

    def record(cls, *parts):
        messages.append(build(cls, *parts))
        return messages[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Message, "__new__", record)
        yield messages


def in_shell(case, path, *pasted):
    """Return the exit status and the messages of the command."""
    given = [as_option(Argument(*pair)) for pair in case.arguments.items()]
    with overheard() as messages:
        status = run([case.command, str(path), *shlex.split(" ".join([*given, *pasted]))])
    return status, messages


def in_python(case, path, advice):
    """Paste the advice where it belongs, and return the messages. An error is raised."""
    pasted = eval(f"dict({advice})")
    reading, arguments = (pasted, {}) if advice.name in READING else ({}, pasted)
    if isinstance(advice, Setting):
        method = getattr(fillin.methods, CLASS_NAMES[case.arguments["method"]])
        arguments = {"method": method(**pasted)}
    with overheard() as messages:
        frame = fillin.read(path, **reading)
        if case.command == "recommend":
            fillin.Recommender(**case.arguments).fit(frame, **arguments)
        else:
            getattr(fillin, case.command)(frame, **case.arguments | arguments)
    return messages


@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
@pytest.mark.parametrize("name", CASES)
def test_advice_works_when_pasted(name, tmp_path, capsysbinary):
    case, path = CASES[name], tmp_path / "table.csv"
    path.write_bytes(case.content.encode() if isinstance(case.content, str) else case.content)
    _, messages = in_shell(case, path)
    printed = capsysbinary.readouterr().err.decode()
    shown = [message for message in messages if spelled(message, as_option) in printed]
    advised = [(message, advice) for message in shown for advice in advice_in(message)]
    assert advised, printed
    for message, advice in advised:
        if advice.value is ...:  # Only a name, which the user must give a value.
            run([case.command, "--help"])
            options = re.findall(r"-[-\w]+", capsysbinary.readouterr().out.decode())
            assert as_option(advice).split()[0] in options
            continue
        status, again = in_shell(case, path, as_option(advice))
        assert status == 0, capsysbinary.readouterr().err.decode()
        assert message not in again + in_python(case, path, advice)
