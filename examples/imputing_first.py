"""Does imputing first help a user-based recommender? The experiment of Diaz Romo's thesis (2018).

For each of its two data sets this writes the thesis's figures, a report and the runs.
Interrupt it, and it resumes.
"""

import argparse
from pathlib import Path

from study_figures import against_rate, exploration

import fillin
from fillin.methods import PMM, HotDeck, Mahalanobis, UserKNN

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="holds Jester's part 2; downloaded if not given")
parser.add_argument("--repeats", type=int, default=25)
parser.add_argument("--out", type=Path, default=Path())
arguments = parser.parse_args()

RECOMMENDER = {"user-knn": UserKNN(k=5, fallback="minimum")}
IMPUTERS = {
    "mean": "mean",
    "hotdeck": HotDeck(clusters=45),
    "pmm": PMM(average=3),
    "mahalanobis": Mahalanobis(distance="published", min_overlap=2, per_column=False, clusters=45),
}

for name, ratings, threshold in [
    ("poisson", fillin.datasets.poisson(), 4),
    ("jester", fillin.datasets.jester(arguments.folder, dense=True), 0),
]:
    exploration(ratings).savefig(arguments.out / f"{name}-exploration.png")
    result = fillin.compare(
        {name: ratings},
        RECOMMENDER,
        impute_with=IMPUTERS,
        threshold=threshold,
        sizes=[150, 250, 500, 750],
        rates=[percent / 100 for percent in range(10, 90, 5)],
        repeats=arguments.repeats,
        resume=arguments.out / f"{name}.jsonl",
    )
    print(result)
    result.runs.to_csv(arguments.out / f"{name}.csv", index=False)
    result.to_html(arguments.out / f"{name}.html")
    for score in ("list_length", "recall", "precision", "f1", "seconds"):
        against_rate(result.runs, score).savefig(arguments.out / f"{name}-{score}.png")
