"""The manual's code runs, its links lead somewhere, and it names all that is public."""

import doctest
import importlib
import inspect
import re
import runpy
import textwrap
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin.methods.registry import CLASS_NAMES, all_methods, description, settings_of

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# The code of each released manual. These pages never change: users' programs follow them.
RELEASED = sorted(ROOT.glob("tests/manuals/*/*.md"))
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))
SOURCES = [path for path in sorted(ROOT.glob("src/**/*.py")) if b">>> " in path.read_bytes()]


def code_of(page):
    blocks = re.findall(
        r"^( *)```python\n(.*?)^\1```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    # implicit publishes no build for the newest Python.
    usable = [block for _, block in blocks if "from implicit" not in block or find_spec("implicit")]
    return [textwrap.dedent(block) for block in usable]


def distinct_programs():
    """Return the pages with code, but for one whose blocks are just how another's begin."""
    kept = {}
    for page in filter(code_of, [*PAGES, *RELEASED]):
        blocks = code_of(page)
        if not any(other[: len(blocks)] == blocks for other in kept.values()):
            kept[page] = blocks
    return list(kept)


@pytest.mark.parametrize("page", distinct_programs(), ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.filterwarnings("ignore::fillin.FillinWarning", "error::RuntimeWarning")
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "page"}
    for block in code_of(page):
        exec(compile(block, page.name, "exec"), names)
    assert names["fillin"] is fillin


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_the_examples_in_docstrings_give_what_they_show(path):
    parts = path.relative_to(ROOT / "src").with_suffix("").parts
    module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
    outcome = doctest.testmod(module, extraglobs={"fillin": fillin, "np": np, "pd": pd})
    assert outcome.attempted > outcome.failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs


def test_every_method_and_public_name_is_documented():
    methods = (ROOT / "docs" / "methods.md").read_text("utf-8")
    entries = {name.partition(".")[0] for _, name, _ in GENERATOR["public"]()}
    assert [name for name in CLASS_NAMES if f"`{name}`" not in methods] == []
    assert set(fillin.__all__) - entries == {"methods"}


# How Click lays out the help varies with its version, so only the options are compared.
@pytest.mark.parametrize(("name", "part"), [("api.md", r".+"), ("commands.md", r"--\w+")])
def test_the_generated_pages_are_current(name, part):
    written, due = (ROOT / "docs" / name).read_text(encoding="utf-8"), GENERATOR["PAGES"][name]()
    assert re.findall(part, written) == re.findall(part, due), "Run `python docs/generate.py`."


def test_every_argument_is_explained_in_its_docstring_or_in_one_that_it_cites():
    public = {name: found for _, name, found in GENERATOR["public"]()}
    unexplained = []
    for name, found in public.items():
        text, owner = inspect.getdoc(found), name.partition(".")[0]
        for cited in re.findall(r"(?:[Aa]s in|those of) `([\w.]+)`", text):
            text += inspect.getdoc(
                public.get(f"{owner}.{cited}") or public[cited.removeprefix("fillin.")]
            )
        named = re.findall(r"`(\w+)|(\w+)(?=(?:, \w+)*:)", text)
        explained = {word for pair in named for word in pair}
        names = [it.name for it in GENERATOR["arguments"](found)]
        unexplained += [f"{name}: {each}" for each in names[1:] if each not in explained]
    assert not unexplained, "; ".join(unexplained)


@pytest.mark.parametrize("method", all_methods(), ids=lambda method: method.name)
def test_every_setting_is_explained(method):
    lines = re.findall(r"^    ([\w, ]+): ", description(type(method)), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(lines))) == set(settings_of(method))
