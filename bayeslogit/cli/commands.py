"""What each command does. Each returns its exit status."""

import json
import math
import shlex
from argparse import Namespace
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import bayeslogit as bl
from bayeslogit.cli.paths import check_outputs, open_table
from bayeslogit.cli.priors import read_priors, spelt_out
from bayeslogit.data.formula.terms import parse_formula
from bayeslogit.errors import BayesLogitError, DataError, listed
from bayeslogit.io.tables.folder import Folder
from bayeslogit.io.tables.table import FileTable
from bayeslogit.reporting.printout import layout

DISAGREEMENT = 1
BESIDE = ("trials", "weights", "sampling_weights", "power_weights", "cluster", "offset", "strata")
GOES_WITH = {
    **dict.fromkeys(["no_data", "keep_data", "ids"], ("save",)),
    **dict.fromkeys(["title", "exposure", "design", "new"], ("report",)),
    **dict.fromkeys(["per", "values", "crude"], ("table",)),
    "label": ("report", "table"),
}
COMPARISON = """\
The model that best predicts a {0} left out (highest elpd) is first. An elpd_diff within about two
diff_se of zero is no clear difference. high_k counts the {0}s whose estimate is unreliable."""


def fit(args: Namespace) -> int:
    if args.no_data and args.keep_data:
        raise DataError("--no-data and --keep-data contradict each other. Give one of them.")
    if args.keep_data and args.ids is False:
        raise DataError("--no-ids and --keep-data contradict each other. Give one of them.")
    _check_companions(args)
    check_outputs([args.save, args.report, args.table], filter(None, [args.file, args.new]))
    priors = read_priors(args)
    with open_table(args) as table:
        model = _model(args, table, priors)
        decimal = args.decimal or (min(table.marks) if len(table.marks) == 1 else None)
        del table
        if args.report:
            from bayeslogit.reporting.steering import steer

            steer(model, **_steering(args))  # a mistake is refused before a long fit
        result = model.fit(args.sampler, args.draws, args.seed, args.proposals)
        try:
            if args.save or args.new:
                from bayeslogit.cli import saved

                result = saved.with_marks(result, args.missing, decimal)
                if args.save:
                    saved.save(result, args)
            nuts = model.fit("nuts", seed=result.seed + 1) if args.check else None
            _publish(args, result, check=nuts or False, command=_repeatable(args, result.seed))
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

    args.report = args.out or args.saved.removesuffix(".nc") + ".html"
    _check_companions(args)
    outputs = [args.report, args.table]
    check_outputs(outputs, filter(None, [args.saved, args.data, args.new]))
    check_outputs(outputs, saved.fitted_files(args.saved))  # this is the first to open a file
    with ExitStack() as stack:
        result = saved.load(args.saved, args, stack, needs_rows=args.check or args.crude)
        _publish(args, result, check=args.check)
    print(*filter(None, [args.report, args.table]), sep="\n")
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
        table = bl.compare(dict(zip(names, fits, strict=True)), leave_out=args.leave_out)
    if args.json:
        plain = table.astype(object).where(table.abs() < math.inf, None)
        print(_json(plain.to_dict("index")))
    else:
        formats = {"bayes_factor": "{:.3g}".format}
        shown = table.rename_axis(None)
        print(shown.to_string(float_format="{:.2f}".format, formatters=formats, na_rep="-"))
        unit = args.leave_out if args.leave_out in ("row", "trial") else "group"
        print("\n" + COMPARISON.format("set" if fits[0].outcome.strata else unit))
    return 0


def study(args: Namespace) -> int:
    from bayeslogit import studies

    print(*studies.run(args.out, args.seed), sep="\n")
    return 0


def _check_companions(args: Namespace) -> None:
    """Refuse an option that would do nothing without another, or a table of no known format."""
    for name, needs in GOES_WITH.items():
        given = vars(args).get(name)
        if (given or (name == "ids" and given is False)) and not any(vars(args)[n] for n in needs):
            others = " or ".join(f"--{other}" for other in needs)
            raise DataError(f"--{name.replace('_', '-')} goes with {others}.")
    if args.table:
        from bayeslogit.reporting.tables.formats import WRITERS

        if Path(args.table).suffix.lower() not in WRITERS:
            raise DataError(f"The name of --table must end in one of {listed(WRITERS)}.")


def _model(args: Namespace, table: FileTable | Folder, priors: dict[str, Any]) -> "bl.Model":
    beside = [vars(args)[name] for name in BESIDE if vars(args)[name]]
    formula = parse_formula(args.formula, table.names, beside)
    if isinstance(table, FileTable):
        table.refuse_merged_ids([*formula.ids, args.strata, args.cluster], args.numeric)
    options = {name: vars(args)[name] for name in ("event", "link", "family", "levels", *BESIDE)}
    if len(args.levels or ()) == 1:
        options["levels"] = [level.strip() for level in args.levels[0].split(",")]
    model = partial(bl.Model, args.formula, table.frame([*formula.columns, *beside]), **options)
    return model(**spelt_out(priors, cache(model)))


def _steering(args: Namespace) -> dict[str, Any]:
    given = {"title": args.title, "labels": dict(args.label), "exposure": args.exposure}
    return given | {"design": args.design or "observational"}


def _publish(args: Namespace, result: "bl.Fit", **options: Any) -> None:
    """Write the table and the report that were asked for. `options` are for the report."""
    if args.table:
        values = {name: typed[0] if len(typed) == 1 else typed for name, typed in args.values}
        labels, prob = dict(args.label), vars(args).get("prob", 0.95)
        bl.table(result, labels, dict(args.per), args.crude, prob, values=values).save(args.table)
    if not args.report:
        return
    with ExitStack() as stack:
        if args.new:
            from bayeslogit.cli import saved

            options["new"] = saved.new_rows(result, args, stack)
        bl.report(result, args.report, **_steering(args), **options)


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
