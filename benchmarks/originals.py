"""Each R original, called with its own defaults."""


def _mice(numeric_method: str) -> tuple[str, str]:
    choices = f'c("{numeric_method}", "logreg", "polyreg", "polr")'
    return "mice", f"complete(mice(x, m = 1, defaultMethod = {choices}, printFlag = FALSE))"


def _missmda(method: str) -> tuple[str, str]:
    routine = "(if (any(sapply(x, is.factor))) imputeFAMD else imputePCA)"
    return "missMDA", f'{routine}(x, method = "{method}")$completeObs'


def _numbers_only(call: str) -> str:
    """Wrap a call on the matrix `m`, for packages that take no labels."""
    return f"k <- sapply(x, is.numeric); m <- as.matrix(x[k]); x[k] <- {call}; x"


_LABELS = "names(Filter(is.factor, x))"

# Our method's name: (R package, call on the data frame `x`).
DEFAULT_CALLS = {
    "missforest": ("missForest", "missForest(x)$ximp"),
    "pmm": _mice("pmm"),
    "norm": _mice("norm"),
    "norm-nob": _mice("norm.nob"),
    "cart": ("mice", 'complete(mice(x, m = 1, method = "cart", printFlag = FALSE))'),
    "sample": ("mice", 'complete(mice(x, m = 1, method = "sample", printFlag = FALSE))'),
    "emb": (
        "Amelia",
        f"n <- {_LABELS}; amelia(x, m = 1, p2s = 0, noms = if (length(n)) n)$imputations[[1]]",
    ),
    "softimpute-svd": ("softImpute", _numbers_only('complete(m, softImpute(m, type = "svd"))')),
    "softimpute-als": ("softImpute", _numbers_only("complete(m, softImpute(m))")),
    "famd": _missmda("Regularized"),
    "famd-em": _missmda("EM"),
    "knn": ("impute", _numbers_only("impute.knn(m)$data")),
}
