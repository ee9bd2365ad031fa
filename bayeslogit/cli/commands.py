"""What each command does. Each returns its exit status."""

import json
import math
import shlex
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bayeslogit as bl
from bayeslogit.cli.paths import check_outputs, open_table
from bayeslogit.cli.priors import read_priors
from bayeslogit.data.formula.terms import parse_formula
from bayeslogit.errors import BayesLogitError, DataError
from bayeslogit.reporting.printout import layout

DISAGREEMENT = 1
BESIDE = ("trials", "weights", "sampling_weights", "power_weights", "cluster", "offset")
COMPARISON = """\
The model that best predicts a row left out (highest elpd) is first. An elpd_diff within about two
diff_se of zero is no clear difference. high_k counts the rows whose estimate is unreliable."""


def fit(args: Namespace) -> int:
    if args.no_data and args.keep_data:
        raise DataError("--no-data and --keep-data contradict each other. Give one of them.")
    if (args.no_data or args.keep_data) and args.save is None:
        raise DataError(f"{'--no-data' if args.no_data else '--keep-data'} goes with --save.")
    check_outputs([args.save, args.report], [args.file])
    priors = read_priors(args.prior)
    with open_table(args) as table:
        model = _model(args, table.frame(_columns_used(args, table.names)), *priors)
        decimal = args.decimal or (min(table.marks) if len(table.marks) == 1 else None)
        del table
        result = model.fit(args.sampler, args.draws, args.seed, args.proposals)
        try:
            if args.save:
                from bayeslogit.cli import saved

                saved.save(result, args, decimal)
            nuts = model.fit("nuts", seed=result.seed + 1) if args.check else None
            if args.report:
                command = _repeatable(args, result.seed)
                bl.report(result, args.report, check=nuts or False, command=command)
        except BayesLogitError:
            _print_fit(args, result, None)  # a full disk or a failed check does not lose the fit
            raise
        check = None if nuts is None else bl.agreement(result, nuts)
        _print_fit(args, result, check)
    return 0 if check is None or check.passed else DISAGREEMENT


def predict(args: Namespace) -> int:
    from bayeslogit.cli.scoring import write_predictions

    check_outputs([args.out], [args.saved, args.file])
    write_predictions(args)
    return 0


def report(args: Namespace) -> int:
    from bayeslogit.cli import saved

    out = args.out or args.saved.removesuffix(".nc") + ".html"
    check_outputs([out], filter(None, [args.saved, args.data]))
    check_outputs([out], saved.fitted_files(args.saved))  # this is the first to open a file
    with ExitStack() as stack:
        bl.report(saved.load(args.saved, args, stack, needs_rows=args.check), out, check=args.check)
    print(out)
    return 0


def compare(args: Namespace) -> int:
    from bayeslogit.cli import saved

    if len(set(args.saved)) < 2:
        raise DataError("compare needs two or more different saved fits.")
    if args.data == "-":
        raise DataError("compare reads --data once for each fit. Give a file, not standard input.")
    stems = [Path(path).stem for path in args.saved]
    names = stems if len(set(stems)) == len(stems) else args.saved
    with ExitStack() as stack:
        fits = [saved.load(path, args, stack, needs_rows=True) for path in args.saved]
        table = bl.compare(dict(zip(names, fits, strict=True)))
    if args.json:
        plain = table.astype(object).where(table.abs() < math.inf, None)
        print(_json(plain.to_dict("index")))
    else:
        formats = {"bayes_factor": "{:.3g}".format}
        shown = table.rename_axis(None)
        print(shown.to_string(float_format="{:.2f}".format, formatters=formats, na_rep="-"))
        print(f"\n{COMPARISON}")
    return 0


def study(args: Namespace) -> int:
    from bayeslogit import studies

    print(*studies.run(args.out, args.seed), sep="\n")
    return 0


def _model(args: Namespace, frame: Any, for_all: Any, by_term: dict[str, Any]) -> "bl.Model":
    options = {name: vars(args)[name] for name in ("event", "link", *BESIDE)}
    if for_all is not None and by_term:
        by_term = dict.fromkeys(bl.Model(args.formula, frame, **options).terms, for_all) | by_term
    return bl.Model(args.formula, frame, prior=by_term or for_all, **options)


def _columns_used(args: Namespace, names: list[str]) -> list[str]:
    beside = [vars(args)[name] for name in BESIDE if vars(args)[name]]
    return [*parse_formula(args.formula, names, beside).columns, *beside]


def _print_fit(args: Namespace, result: "bl.Fit", check: Any) -> None:
    if args.json:
        verdict = {} if check is None else {"agrees_with_nuts": check.passed}
        print(_json(result.to_dict(args.prob) | verdict))
        return
    print(layout(result, args.prob).text())
    if check is not None:
        print(f"\nChecked against PyMC's NUTS (other). {check}")


def _repeatable(args: Namespace, seed: int) -> str:
    """The command as it was typed, with the seed that it used."""
    argv = args.argv
    end = argv.index("--") if "--" in argv else len(argv)
    added = ["--seed", str(seed)] if args.seed is None else []
    return shlex.join(["bayeslogit", *argv[:end], *added, *argv[end:]])


def _json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False)
