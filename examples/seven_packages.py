"""The published comparison of seven R packages' methods, on 15 public tables from seven domains.

Every method fills random samples of rows and columns with 1% to 97% of the cells hidden. This
writes a report, the runs and the paper's figures. Run it again with more samples, and only the new
ones are tried.
"""

import argparse
from pathlib import Path

from study_figures import against_size, boxes, sparsity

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
# fillin's methods, by the R package that is known for them.
PACKAGES = {
    "auto": ["auto"],
    "rrecsys": ["mean", "user-mean", "global-mean", "item-knn"],
    "mice": ["sample", "pmm", "norm", "norm-nob", "cart"],
    "Amelia": ["emb"],
    "softImpute": ["softimpute-als", "softimpute-svd"],
    "missMDA": ["famd", "famd-em"],
    "missForest": ["missforest"],
    "impute": ["knn"],
}
packages = {method: package for package, methods in PACKAGES.items() for method in methods}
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

runs = result.runs.assign(package=result.runs["method"].map(packages))
figures = {
    "nrmse": boxes(runs, "nrmse", "method"),
    "time": boxes(runs, "seconds", "method"),
    "nrmse-by-package": boxes(runs, "nrmse", "package"),
    "time-by-package": boxes(runs, "seconds", "package"),
    "time-by-domain": boxes(runs, "seconds", "domain"),
    "sparsity": sparsity(runs),
    "size": against_size(runs),
}
for name, figure in figures.items():
    figure.savefig(arguments.out / f"packages-{name}.png")
