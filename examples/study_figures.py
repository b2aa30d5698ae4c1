"""The figures of the two studies that a report does not draw. The studies' scripts call these."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import t
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale


def exploration(ratings):
    """Describe a complete matrix as the thesis does: histograms, correlations and clusters."""
    figure = Figure((12, 7), layout="constrained")
    panels = figure.subplot_mosaic([["all", "each", "each"], ["pairs", "variance", "users"]])
    panels["all"].bar(*np.unique(ratings.round(), return_counts=True))
    panels["each"].violinplot(ratings, showextrema=False)
    figure.colorbar(panels["pairs"].imshow(ratings.corr(), "RdBu", clim=(-1, 1)))
    components = PCA()
    scores = components.fit_transform(scale(ratings))
    panels["variance"].bar(range(1, scores.shape[1] + 1), components.explained_variance_ratio_)
    panels["users"].scatter(*scores[:, :2].T, 3, KMeans(4, random_state=0).fit_predict(scores))
    titles = "All ratings", "Each item", "Correlations", "Explained variance", "Users, by k-means"
    for axes, title in zip(panels.values(), titles, strict=True):
        axes.set_title(title)
    return figure


def against_rate(runs, score):
    """Draw a score against the share hidden, with a line for each arm and a panel for each size.

    F1 is taken of the mean precision and recall, as in the thesis.
    """
    scores = ["list_length", "recall", "precision", "seconds"]
    means = runs.groupby(["rows", "rate", "method"])[scores].mean()
    means["f1"] = 2 / (1 / means["precision"] + 1 / means["recall"])
    sizes = means[score].dropna().unstack().groupby("rows")
    figure = Figure((2.6 * len(sizes), 3.4), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for axes, (users, lines) in zip(panels, sizes, strict=True):
        lines.loc[users].plot(ax=axes, legend=False, logy=score == "seconds")
        axes.set(title=f"{users} users", xlabel="share hidden", ylabel=score)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def boxes(runs, score, by):
    """Draw a score's quartiles in each group of runs, with whiskers that hold 90%."""
    groups = runs.dropna(subset=score).groupby(by)[score]
    names = groups.median().sort_values(ascending=False).index
    axes = Figure((4.5, 1 + 0.2 * len(names)), layout="constrained").add_subplot()
    axes.boxplot([*map(groups.get_group, names)], sym="", whis=(5, 95), orientation="horizontal")
    axes.set(xscale="log", xlabel=score, yticklabels=names)
    return axes.figure


def sparsity(runs):
    """Draw each package's NRMSE against the share hidden: a line, with its 95% band."""
    domains = runs[runs["nrmse"] > 0].groupby("domain")
    figure = Figure((10, 2.6 * -(-len(domains) // 2)), layout="constrained")
    for position, (domain, part) in enumerate(domains, 1):
        axes = figure.add_subplot(-(-len(domains) // 2), 2, position)
        for package, own in part.sort_values("rate").groupby("package"):
            line, covariance = np.polyfit(own["rate"], np.log(own["nrmse"]), 1, cov=True)
            at = np.vander(own["rate"], 2)
            margin = t.ppf(0.975, len(own) - 2) * np.sqrt((at @ covariance * at).sum(axis=1))
            axes.plot(own["rate"], np.exp(at @ line), label=package)
            axes.fill_between(own["rate"], *np.exp(at @ line + [-margin, margin]), alpha=0.1)
        axes.set(title=domain, xlabel="share hidden", ylabel="nrmse", yscale="log")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def against_size(runs):
    """Draw each package's median NRMSE and time against the size of the sample."""
    cells = 10 ** np.log10(runs["rows"] * runs["columns"]).mul(2).round().div(2).rename("cells")
    figure = Figure((10, 4), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2), ("nrmse", "seconds"), strict=True):
        runs.pivot_table(score, cells, "package", "median").plot(ax=axes, loglog=True, ylabel=score)
    return figure
