"""The command's arguments and help."""

import argparse
import os
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from bayeslogit import __version__
from bayeslogit.errors import DataError, listed

EXAMPLES = {
    "fit": [
        'fit births.csv "low ~ age + smoke + C(race)" --report births.html',
        'fit assay.csv "deaths ~ log_dose" --trials animals --link probit --json',
        'fit loans.xlsx "status ~ ." --event bad --save loans.nc',
        'fit births.csv "low ~ age + smoke" --prior "smoke=normal(0.5, 0.3)"',
        'fit survey.csv "voted ~ age + region" --sampling-weights weight --cluster psu',
        'fit trial.csv "cured ~ arm + (1 | site)" --sd-prior "half_normal(1)"',
        'fit homes.csv "Sat ~ Infl" --family ordinal --levels Low,Medium,High',
        'fit pairs.csv "case ~ smoke" --strata pair',
        'fit births.dta "low ~ lwt + smoke" --table table2.docx --per lwt=10 --crude',
        'fit "clicks/*.parquet" "clicked ~ hour + device"',
    ],
    "predict": ["predict loans.nc applicants.csv --out scored.csv"],
    "report": ["report loans.nc --out loans.html", "report loans.nc --data archive/loans.xlsx"],
    "compare": ["compare small.nc large.nc", "compare small.nc large.nc --leave-out site"],
    "study": ["study --out reports"],
}
FILE = "a table such as CSV, xlsx, Parquet or Stata; - for standard input; or a folder or pattern"
PATHS = ("argv", "file", "saved", "data", "out", "save", "report", "table", "new")
SAVED = "a file written by fit --save"
_MANY: dict[str, Any] = {"action": "append", "default": []}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **settings)

    def error(self, message: str) -> NoReturn:
        raise DataError(f"{message}. See '{self.prog} --help'.")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Read the arguments, and keep them as typed under `argv`."""
    parser = _Parser(
        prog="bayeslogit",
        description="Bayesian logistic regression from a table and a formula.",
        epilog=_examples([lines[0] for lines in EXAMPLES.values()]),
    )
    parser.add_argument("--version", action="version", version=f"bayeslogit {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (purpose, add_arguments) in _COMMANDS.items():
        add_arguments(
            commands.add_parser(
                name,
                help=purpose,
                description=f"{purpose[0].upper()}{purpose[1:]}.",
                epilog=_examples(EXAMPLES[name]),
            )
        )
    args, extra = parser.parse_known_args(argv or ["--help"], argparse.Namespace(argv=list(argv)))
    if extra:
        hint = "" if extra[0].startswith("--") else ". A formula, prior or pattern goes in quotes"
        commands.choices[args.command].error(f"unrecognized arguments: {listed(extra, 4)}{hint}")
    _refuse_bytes(args)
    return args


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options among `args` that say how a file is to be read, unless they are the defaults."""
    _reading(parser := _Parser())
    defaults = vars(parser.parse_args([]))
    del defaults["scheduler"]
    return {name: value for name, value in vars(args).items() if value != defaults.get(name, value)}


def _refuse_bytes(args: argparse.Namespace) -> None:
    """Python passes on undecodable bytes as surrogates, which only a file's name may hold."""
    for name, given in vars(args).items():
        for text in _texts(given):
            if name not in PATHS and re.search("[\ud800-\udfff]", text):
                what = "The formula" if name == "formula" else f"--{name.replace('_', '-')}"
                raise DataError(
                    f"{what} holds bytes that are not text: {os.fsencode(text)!r:.80}. Type it in "
                    "UTF-8, even if FILE has another --encoding."
                )


def _texts(given: object) -> list[str]:
    if isinstance(given, list | tuple):
        return [text for part in given for text in _texts(part)]
    return [given] if isinstance(given, str) else []


def _fit(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE FORMULA [options]"
    parser.add_argument("file", metavar="FILE", type=os.path.expanduser, help=FILE)
    parser.add_argument("formula", metavar="FORMULA", help='in quotes, such as "y ~ x + C(group)"')

    add = parser.add_argument_group("model").add_argument
    links = ["logit", "probit", "cloglog"]
    add("--link", choices=links, default="logit", help="default: logit")
    families = ["binomial", "ordinal", "multinomial"]
    add("--family", choices=families, default="binomial", help="default: binomial, for yes or no")
    add("--levels", metavar="A,B,C", nargs="+", help="the outcome's levels, in order")
    add("--strata", metavar="COL", help="column that names each row's matched set")
    add("--event", metavar="VALUE", help="the outcome's value that counts as the event")
    add("--trials", metavar="COL", help="column of trials, when the outcome counts events")
    add("--weights", metavar="COL", help="column that says how many times each row occurs")
    add("--sampling-weights", metavar="COL", help="column of survey or inverse-probability weights")
    add("--cluster", metavar="COL", help="column that says which rows were sampled together")
    add("--power-weights", metavar="COL", help="column of powers for each row's likelihood")
    add("--offset", metavar="COL", help="column added to the linear predictor")

    add = parser.add_argument_group("priors (each may be repeated, with a NAME)").add_argument
    for option, purpose in {
        "--prior": '"normal(MEAN, SD)", "student_t(DF, MEAN, SCALE)" or flat, for all terms, '
        "a term or a variable (default: weak normal priors that suit each term's scale)",
        "--sd-prior": '"exponential(RATE)" or "half_normal(SCALE)", for the sds of group terms',
        "--correlation-prior": '"lkj(SHAPE)", for the correlations of group terms',
    }.items():
        add(option, metavar="[NAME=]LAW", help=purpose, **_MANY)

    add = parser.add_argument_group("sampling").add_argument
    samplers = ["auto", "ancestral", "rejection", "hmc", "nuts"]
    add("--sampler", choices=samplers, default="auto", help="default: exact draws if affordable")
    add("--draws", metavar="N", type=_at_least(1), default=4000, help="default: 4000")
    add("--proposals", metavar="N", type=_at_least(1), help="fix an exact sampler's tries instead")
    add("--seed", metavar="N", type=_at_least(0), help="makes the draws repeatable")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON instead of a table")
    _prob(add)
    add("--report", metavar="F.html", help="write a report, as one self-contained page")
    _check(add)
    add("--save", metavar="F.nc", help="save the fit, with FILE's path but none of its rows")
    add("--keep-data", action="store_true", help="keep the rows in the saved fit")
    add("--no-data", action="store_true", help="leave even FILE's path out of the saved fit")
    purpose = "name the groups in the saved fit (default: unless they are small)"
    add("--ids", action=argparse.BooleanOptionalAction, help=purpose)
    _paper(parser)
    _reading(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SAVED FILE [options]"
    add = parser.add_argument
    add("saved", metavar="SAVED", help=SAVED)
    add("file", metavar="FILE", type=os.path.expanduser, help=FILE)
    add("--out", metavar="F", help=".csv, .tsv, .xlsx or .parquet (default: standard output)")
    add("--offset", metavar="COL", help="another column of offsets, or one number for all rows")
    purpose = "each row's own group (default), a group not yet seen, or one with effects of zero"
    add("--groups", choices=["own", "new", "typical"], default="own", help=purpose)
    add("--strata", metavar="COL", help="another column of matched sets")
    _prob(add)
    _reading(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SAVED [options]"
    parser.add_argument("saved", metavar="SAVED", help=SAVED)
    parser.add_argument("--out", metavar="F.html", help="default: SAVED, ending in .html")
    _check(parser.add_argument)
    _paper(parser)
    _data(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SAVED SAVED ... [options]"
    parser.add_argument("saved", metavar="SAVED", nargs="+", help="two or more saved fits")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    purpose = "leave out whole groups of this factor, or each trial (default: row)"
    parser.add_argument("--leave-out", metavar="FACTOR", default="row", help=purpose)
    _data(parser)


def _paper(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the report, and a table for a paper").add_argument
    add("--title", metavar="TEXT", help="the report's title")
    purpose = "a variable's label, or as COL[LEVEL]=TEXT a level's"
    add("--label", metavar="COL=TEXT", type=_label, help=purpose, **_MANY)
    add("--exposure", metavar="COL", help="the variable that the report leads with")
    add("--design", metavar="NAME", help="observational (default), randomised or case-control")
    add("--new", metavar="FILE", type=os.path.expanduser, help="other rows to validate the fit on")
    add("--table", metavar="F", help="write the table, as .docx, .xlsx, .tex, .html or .md")
    add("--per", metavar="COL=N", type=_named(float), help="an effect per N units", **_MANY)
    purpose = "a variable's reference, or the values to show with the reference first"
    add("--values", metavar="COL=A,B", type=_named(_values), help=purpose, **_MANY)
    add("--crude", action="store_true", help="show crude estimates beside the adjusted ones")


def _data(parser: argparse.ArgumentParser) -> None:
    purpose = "the fitted rows (default: the file that was fitted, if it is unchanged)"
    parser.add_argument("--data", metavar="FILE", type=os.path.expanduser, help=purpose)
    _reading(parser)


def _study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", default="reports", help="default: reports")
    parser.add_argument("--seed", metavar="N", type=_at_least(0), default=1, help="default: 1")


def _reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading FILE (a message says when one is needed)").add_argument
    add("--encoding", metavar="NAME", default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--sep", metavar="CHAR", type=_separator, help="the separator; tab for a tab")
    add("--decimal", metavar="MARK", help="the decimal mark, . or ,")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or number")
    add("--header", metavar="LINE", type=_at_least(1), help="the line with the column names")
    add("--footer", metavar="N", type=_at_least(0), help="rows at the end that are not data")
    add("--ragged", action="store_true", help="let rows lack their last cells")
    add("--missing", metavar="VALUE", help="a further mark for missing, such as -99", **_MANY)
    add("--not-missing", metavar="VALUE", help="a usual mark, such as NA, that is a value", **_MANY)
    add("--text", metavar="COL", help="read a column as levels, not numbers", **_MANY)
    add("--numeric", metavar="COL", help="read a labelled column as its numbers", **_MANY)
    add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster, not the local cores")


def _prob(add: Callable[..., object]) -> None:
    add("--prob", metavar="P", type=_share, default=0.95, help="intervals' mass (default: 0.95)")


def _check(add: Callable[..., object]) -> None:
    add("--check", action="store_true", help="run PyMC's NUTS too, and test that the two agree")


def _examples(lines: list[str]) -> str:
    return "examples:\n" + textwrap.indent("\n".join(lines), "  bayeslogit ")


def _at_least(least: int) -> Callable[[str], int]:
    def whole(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole


def _named[T](read: Callable[[str], T]) -> Callable[[str], tuple[str, T]]:
    def named(text: str) -> tuple[str, T]:
        name, sign, value = text.partition("=")
        with suppress(ValueError):
            if sign and name.strip():
                return name.strip(), read(value.strip())
        example = '"lwt=Weight (lb)"' if read is str else "lwt=10"
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")

    return named


def _label(text: str) -> tuple[str, str]:
    """Python's key for a level is "race=1", whose = would be ambiguous here."""
    name, label = _named(str)(text)
    return re.sub(r"(?<=\w)\[(.+)\]$", r"=\1", name), label


def _values(text: str) -> list[str | float]:
    parts = [part.strip() for part in text.split(",")]
    return [float(part) if re.fullmatch(r"-?\d*\.?\d+", part) else part for part in parts]


def _share(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and 0 < float(text) < 1):
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1, as 0.9 is")
    return float(text)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


_COMMANDS = {
    "fit": ("fit a model to a table, and print its posterior", _fit),
    "predict": ("add predicted probabilities to a table, from a saved fit", _predict),
    "report": ("write the report of a saved fit", _report),
    "compare": ("compare saved fits by how well they predict", _compare),
    "study": ("run the two studies that explain the method, and write their pages", _study),
}
