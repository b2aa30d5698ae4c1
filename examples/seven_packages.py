"""The published comparison of seven R packages' methods, on 15 public tables from seven domains.

Every method fills random samples of rows and columns with 1% to 97% of the cells hidden. This
writes a report and the runs. Run it again with more samples, and only the new ones are tried.
"""

import argparse
from pathlib import Path

import fillin

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="holds the tables named below, as NAME.csv.gz")
parser.add_argument("--samples", type=int, default=100)
parser.add_argument("--out", type=Path, default=Path())
arguments = parser.parse_args()

TABLES = {
    "demographic": ["adult", "california_housing"],
    "medical": ["wdbc", "parkinsons_telemonitoring"],
    "environmental": ["abalone", "forest_fires"],
    "financial": ["german_credit", "us_macro"],
    "sales": ["wholesale_customers", "diamonds"],
    "industrial": ["wine_quality_white", "tecator", "letter"],
    "sports": ["ais_athletes", "nba_raptor"],
}
domains = {name: domain for domain, names in TABLES.items() for name in names}

result = fillin.compare(
    {name: fillin.read(arguments.folder / f"{name}.csv.gz") for name in domains},
    "all",
    domains=domains,
    samples=arguments.samples,
    resume=arguments.out / "seven_packages.jsonl",
)
print(result)
result.runs.to_csv(arguments.out / "seven_packages.csv", index=False)
result.to_html(arguments.out / "seven_packages.html")
