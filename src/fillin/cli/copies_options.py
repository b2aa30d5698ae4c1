"""The options of `fillin impute` that go with -m."""

from dataclasses import dataclass
from typing import Annotated

from fillin.cli.commands import Option
from fillin.core.errors import FillinError
from fillin.core.messages import Argument

# Each of these options works only beside the one that it maps to, or one of several.
_NEEDS = {
    "family": ("formula",),
    "table_by": ("table_one",),
    "fit": ("formula",),
    "fit_where": ("fit", "table_one"),
    "exponentiate": ("fit",),
    "tipping_point": ("term",),
    "term": ("tipping_point",),
    "where": ("shift", "tipping_point"),
}


@dataclass(frozen=True)
class StudyOptions:
    """The study's design, and what to do after the draws."""

    formula: Annotated[
        str | None,
        Option(metavar="TEXT", help="With -m: the planned analysis, such as 'y ~ x * z'."),
    ] = None
    family: Annotated[
        str | None,
        Option(metavar="NAME", help="gaussian, binomial, poisson, ordinal or multinomial."),
    ] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="With -m: the sampling weights.")
    ] = None
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="With -m: impute within each of its values.")
    ] = None
    reference: Annotated[
        str | None, Option(metavar="ARM", help="The arm of --by that patients follow on leaving.")
    ] = None
    after: Annotated[
        str | None, Option(metavar="HOW", help="How they follow it: jump, copy or increments.")
    ] = None
    table_one: Annotated[
        bool, Option("--table-one", help="With -m: print a pooled Table 1 of all columns.")
    ] = False
    table_by: Annotated[str | None, Option(metavar="COLUMN", help="Its groups.")] = None
    fit: Annotated[
        bool, Option("--fit", help="Fit --formula to each copy, and print the pooled result.")
    ] = False
    fit_where: Annotated[
        str | None, Option(metavar="TEXT", help="The rows for --fit and --table-one.")
    ] = None
    exponentiate: Annotated[
        bool, Option("--exponentiate", help="Print odds, rate or hazard ratios.")
    ] = False
    shift: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=DELTA", help="With -m: move a column's fills. Repeatable."),
    ] = None
    tipping_point: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Find the shift of its fills that overturns --term."),
    ] = None
    term: Annotated[str | None, Option(metavar="NAME", help="A term of --formula.")] = None
    where: Annotated[
        str | None, Option(metavar="TEXT", help="The rows to shift, such as 'arm == 1'.")
    ] = None

    def check(self, copies: int | None) -> None:
        """Refuse an option that would have no effect."""
        given = [name for name, value in vars(self).items() if value]
        if given and not copies:
            raise FillinError(Argument(given[0]), " is for multiple imputation. Add -m 20.")
        if self.fit_where and self.term:
            raise FillinError("A tipping point is found on all rows. Leave out --fit-where.")
        for name, needed in [*_NEEDS.items(), ("term", ("formula",))]:
            if name in given and not {*needed} & {*given}:
                raise FillinError(Argument(name), " needs ", Argument(needed[0]), ".")

    @property
    def shifts(self) -> dict[str, float]:
        """Each column's delta."""
        try:
            pairs = (text.rsplit("=", 1) for text in self.shift or ())
            return {name: float(delta) for name, delta in pairs}
        except ValueError:
            raise FillinError("--shift takes COLUMN=DELTA, such as score=-0.5.") from None
