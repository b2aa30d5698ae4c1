"""The report of multiple imputations: did the chains mix, and are the fills plausible?"""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.messages import Argument, Message
from fillin.core.wording import counted
from fillin.files.document import Edits
from fillin.imputation.cautions import MOST_SHOWN
from fillin.imputation.file import Tally
from fillin.imputation.multiple.diagnostics import Distribution, Trace
from fillin.imputation.multiple.imputations import Imputations
from fillin.imputation.multiple.mixing import HIGH_RHAT
from fillin.profiling.histograms import Histogram, histogram
from fillin.report.axes import number_ticks, value_ticks
from fillin.report.charts import Axes, Chart, Panel, worst
from fillin.report.distributions import fills_chart
from fillin.report.draws import Drawn, drawn_columns, draws_chart
from fillin.report.page import Page
from fillin.report.parts import Cell, Heading, Listing, Section
from fillin.report.remarks import on_fills
from fillin.report.style import PALETTE
from fillin.report.wording import ABSENT, in_plain_words, named, percent, value_of

_MOST_CHAINS = 20
_ON_PLAUSIBLE = (
    "Each draw should be a value that its row could have had. If some are not, give the column "
    "bounds or a rule. A shift from the known values is harmless if the other columns explain it."
)
_ON_MIXING = (
    "Each copy comes from a chain of draws, which must have forgotten where it started. If the "
    "lines drift or keep apart, ask for more sweeps. Long chains also get an R-hat, which is near "
    "1 when they agree."
)


def imputations_page(
    result: Imputations, command: Callable[[list[Argument]], str] | None = None
) -> Page:
    """Sum up the imputations. `command` spells the run again, with the arguments that mend it."""
    found, drawn = result.distributions, drawn_columns(result)
    rhats = {trace.column: trace.rhat for trace in result.traces if trace.rhat > 0}
    gaps = counted(sum(each.imputed.shape[1] for each in found), "gap")
    verdict = f"{counted(len(result), 'imputation')} of {gaps}, by {result.method}."
    if faulty := [each for each in drawn if each.out_of_range.any()]:
        verdict += f" Some draws are out of range in {counted(len(faulty), 'column')}."
    if result.unmixed:
        verdict += f" The chains have not mixed in {counted(len(result.unmixed), 'column')}."
    elif max(rhats.values(), default=0) > HIGH_RHAT:
        verdict += " Where R-hat is high, the chains differ too little to matter."
    elif result.sweeps > 1 and len(result) > 1:
        verdict += f" The chains show no fault after {result.sweeps} sweeps."
    remarks, remedies = _findings(result, faulty), _remedies(result, faulty)
    if remedies:
        parts = [part for remedy in remedies for part in (" and ", remedy)][1:]
        remarks.append(Message("To mend that, try drawing again with ", *parts, "."))
    elif faulty:
        remarks.append("That is harmless if such rows can occur. If not, forbid them with a rule.")
    (tally := Tally()).add(result.prepared, Edits(result.changes(0)))
    remarks += on_fills(tally, in_plain_words)
    if not found:
        return Page("Multiple imputation", "", verdict, remarks)
    columns = [(_histogram(each), each.imputed.shape[1]) for each in found]
    charts = [draws_chart(drawn), fills_chart(columns, "imputed")]
    sections = [
        Section("The columns", (), _listing(found, rhats, result.models, faulty)),
        Section("Are the fills plausible?", [_ON_PLAUSIBLE], charts=charts),
    ]
    if result.traces:
        traces = [_traces(result.traces, found)]
        sections.append(Section("Did the chains mix?", [_ON_MIXING], charts=traces))
    sections.append(Section("For a methods section", [result.describe()]))
    facts = {"imputations": f"{len(result):,}", "sweeps": f"{result.sweeps or ''}"}
    facts = {name: text for name, text in facts.items() if text} | {"as the seed": str(result.seed)}
    again = command(remedies) if command and remedies else ""
    return Page("Multiple imputation", "", verdict, remarks, again, facts, sections)


def _findings(result: Imputations, faulty: list[Drawn]) -> list[str]:
    worst_first = sorted(faulty, key=lambda each: -each.out_of_range.mean())
    findings = [f"Out of range in {each.finding()}" for each in worst_first[:MOST_SHOWN]]
    if result.unmixed:
        findings.append(f"The chains still move slowly in {named(result.unmixed, 8)}.")
    return findings


def _remedies(result: Imputations, faulty: list[Drawn]) -> list[Argument]:
    """Advise the default method, which follows curves; or else longer chains, and limits."""
    if (faulty or result.unmixed) and result.method != "auto":
        return [Argument("method", "auto")]
    slow = result.plan.remedy(result.sweeps).parts if result.unmixed else ()
    bounds = {each.column.name: each.bounds for each in faulty if each.column.kind == "number"}
    more = [part for part in slow if isinstance(part, Argument)]
    rules = [rule for each in faulty for rule in each.rules]
    limits = {"bounds": bounds, "rules": rules}
    return more + [Argument(name, value) for name, value in limits.items() if value]


def _listing(
    found: list[Distribution],
    rhats: dict[Hashable, float],
    models: dict[Hashable, str],
    faulty: list[Drawn],
) -> Listing:
    shares = {each.column.name: percent(each.out_of_range.mean()) for each in faulty}
    rows = []
    for each in found:
        means = (
            ABSENT if each.categories else value_of(each.kind, float(np.nanmean(values)))
            for values in (each.observed, each.imputed)
        )
        figures = [f"{each.imputed.shape[1]:,}", *means]
        if rhats:
            figures.append(_rhat(rhats.get(each.column, np.nan)))
        note = f"({shares[each.column]} out of range)" if each.column in shares else ""
        rows.append([Cell(str(each.column), note), *map(Cell, figures), Cell(models[each.column])])
    further = ["Observed mean", "Imputed mean", *(["R-hat"] if rhats else [])]
    headings = [
        Heading("Gaps", True),
        *(Heading(text, True, optional=text != "R-hat") for text in further),
    ]
    return Listing([Heading("Column"), *headings, Heading("Model")], rows)


def _histogram(column: Distribution) -> Histogram:
    samples = [column.observed, column.imputed.ravel()]
    return histogram(column.column, column.kind, samples, column.categories)


def _rhat(value: float) -> str:
    return ABSENT if np.isnan(value) else f"{value:.2f}"


def _traces(traces: list[Trace], found: list[Distribution]) -> Chart:
    caption = "One line a chain. The lines should weave through each other, with no trend."
    shown, which = worst(traces, lambda trace: -np.nan_to_num(trace.rhat), "the highest R-hat", 2)
    kinds = {each.column: each.kind for each in found}
    panels = []
    for trace in shown:
        name, kind = str(trace.column), kinds[trace.column]
        of = "codes" if kind == "categorical" else "fills"
        means = partial(_draw_chains, trace.means, kind if kind == "date" else "number")
        spreads = partial(_draw_chains, trace.deviations, "number")
        panels.append(Panel(means, name, f"mean of {of}"))
        panels.append(Panel(spreads, name, f"deviation of {of}"))
    return Chart("traces", "Traces", caption + which, panels, "small", 1.5)


def _draw_chains(chains: Floats, kind: str, axes: Axes) -> None:
    sweeps = np.arange(1, chains.shape[1] + 1)
    axes.set_prop_cycle(color=PALETTE)
    marker = "o" if len(sweeps) == 1 else "none"
    axes.plot(sweeps, chains[:_MOST_CHAINS].T, linewidth=0.9, alpha=0.75, marker=marker)
    number_ticks(axes.xaxis, 4, whole=True)
    value_ticks(axes.yaxis, kind)
    axes.set_xlabel("Sweep", labelpad=1)
    axes.grid(axis="y")
