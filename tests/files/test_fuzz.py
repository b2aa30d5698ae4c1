"""Whatever a file holds, reading and rewriting it gives a result or a clear error."""

import gzip
import io
import json
import os
import random
import zipfile

import pandas as pd

import fillin
from fillin import FillinError
from fillin.core.runtime import Run
from fillin.data.tables.schema import TableOptions
from fillin.files.document import Edits
from fillin.files.reading import open_document
from fillin.files.settings import ReadSettings
from fillin.imputation.file import edits_for
from fillin.imputation.pipeline import fill_frame
from fillin.methods import Mean

ROUNDS = int(os.environ.get("FILLIN_FUZZ_ROUNDS", "40"))
CELLS = [
    ["1", "22", "-3", "007", "9" * 19, "-999", "1e400", "0x1F", "+5"],
    ["1.5", "-0.25", "1e-9", '"1,5"', '"1,234.5"', "$3", "(4)", "5%", "inf", ".5", "7."],
    [
        "2024-01-31",
        "2024-02-30",
        "31/01/2024",
        "1/2/24",
        "10:30",
        "0001-01-01",
        "2024-01-01T00:00Z",
    ],
    ["red", "Total", '"a,b"', '"x\ny"', "é", "TRUE", "false", "None", "#", '5"', "{0}"],
]
NOISE = [*b',;"\n\r \t:.-\\\0\xff{[', *b"019e"]


def random_table(rng):
    pools = [rng.sample(rng.choice(CELLS), rng.randint(1, 3)) for _ in range(rng.randint(1, 5))]
    rows = [[f"c{position}" for position in range(len(pools))]] * rng.randint(0, 1)
    rows += [
        [rng.choice([*pool * 3, "", "NA"]) for pool in pools] for _ in range(rng.randint(0, 12))
    ]
    return "\n".join(map(rng.choice([",", ",", ";", "\t", " ", "::"]).join, rows)).encode()


def damaged(content, rng, most=4):
    content = bytearray(content)
    for _ in range(rng.randint(0, most)):
        at = rng.randint(0, len(content))
        content[at : at + rng.choice([0, 1, 1, 9])] = rng.choices(NOISE, k=rng.choice([0, 1, 1]))
    return bytes(content)


def check(path):
    """Read, fill and write a file. Return whether that gave a result."""
    target = path.with_name(f"filled-{path.name}")
    try:
        document = open_document(path, ReadSettings())
        if path.suffix == ".txt":
            document.write(target, Edits())
            assert target.read_bytes() == path.read_bytes()
        outcome = fill_frame(document.frame, Mean(), TableOptions(), Run())
        document.write(target, edits_for(outcome, mark=True))
    except FillinError:
        return False
    return True


def test_text(file):
    rngs = map(random.Random, range(4 * ROUNDS))
    results = [check(file(damaged(random_table(rng), rng), "t.txt")) for rng in rngs]
    assert 0.3 < sum(results) / len(results) < 1


def mutated(node, rng):
    """Replace one value somewhere in a JSON document."""
    if not isinstance(node, dict | list) or not node or rng.random() < 0.1:
        return rng.choice([None, -1, 10**9, "os", [], {}, {"array": [99]}, {"record": [0]}])
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = mutated(node[key], rng)
    return node


def test_saved_models(file):
    path = file("", "model.fillin")
    fillin.save(fillin.Imputer("mean").fit(pd.DataFrame({"a": [1.5, None], "b": ["x", "y"]})), path)
    content = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    refusals = 0
    for rng in map(random.Random, range(3 * ROUNDS)):
        edited = io.BytesIO()
        with zipfile.ZipFile(edited, "w") as archive:
            document = json.dumps(mutated(json.loads(members["model.json"]), rng))
            for name, member in (members | {"model.json": document}).items():
                archive.writestr(name, member)
        for attempt in (edited.getvalue(), damaged(content, rng), gzip.compress(content)[:50]):
            try:
                assert isinstance(fillin.load(file(attempt, "other.fillin")), fillin.Imputer)
            except FillinError:
                refusals += 1
    assert refusals > 3 * ROUNDS
