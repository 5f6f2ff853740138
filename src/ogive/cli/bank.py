"""The commands for item banks: bank, stats and predict."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ogive.bank.calibrate import calibrate_bank
from ogive.cli.options import Reading, names_or_file, numbers_by_name, options_of
from ogive.cli.output_options import Output, ReportedOutput
from ogive.diagnostics.item_statistics import item_statistics

BankOptions: Any = options_of(
    calibrate_bank, guess=str, drop_last=str, anchors=Path | None, covariances=Path | None
)
StatsOptions: Any = options_of(item_statistics)


def bank(
    statistics: Path,
    /,
    *,
    options: Annotated[BankOptions, Parameter(name="*")] = BankOptions(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Put the items of several forms on one scale, from their p and r alone.

    Example: `ogive bank statistics.csv --out bank`

    Parameters
    ----------
    statistics
        A row for each item in each form: form, item, n, p, and one of rit, rir, rbis and
        rbis_rest. Optionally type (MC, CR) and group.
    """
    keywords = asdict(options)
    keywords["drop_last"] = numbers_by_name(str(options.drop_last), "--drop-last", "5 or FORM=5")
    if not options.guess.isalpha():
        keywords["guess"] = numbers_by_name(options.guess, "--guess", "0.25 or MC=0.25")
    result = calibrate_bank(statistics, **keywords)
    output.deliver(result, [statistics, options.anchors, options.covariances])


def stats(
    responses: list[Path],
    /,
    *,
    options: Annotated[StatsOptions, Parameter(name="*")] = StatsOptions(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Work out each item's p and r in each form, as `ogive bank` takes them.

    Example: `ogive stats responses.csv --items items.csv --form booklet --out statistics`

    Parameters
    ----------
    responses
        Files of responses. With --group, each subgroup of a form has its own rows.
    """
    from ogive.common.results import Summary
    from ogive.data.read import read
    from ogive.diagnostics.form_statistics import form_statistics

    data = read(responses, **reading.keywords())
    table, of_pairs = form_statistics(data, reading.form, **asdict(options))
    files = {"statistics.csv": table} | ({} if of_pairs is None else {"covariances.csv": of_pairs})
    summary = Summary([*data.notes, ("Item statistics", table)], files, "statistics_tables")
    output.deliver(summary, reading.inputs(responses))


def predict(
    scale: Path,
    items: str | None = None,
    /,
    *,
    group: str | None = None,
    mean: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    sd: float | None = None,
    against: str | None = None,
    output: Output = Output(),
) -> None:
    """Predict the p, r, mean, SD and reliability of a form that has not been given.

    Example: `ogive predict bank/scale.json Q01,Q07,Q12,Q30 --group 2025`

    Parameters
    ----------
    scale
        A saved Scale.
    items
        The form: names with commas between, or a file with the column `item`. By default, all.
    group
        The group of the Scale that takes it. By default, all its groups together.
    mean
        Mean ability, instead of the group's.
    sd
        SD of ability, instead of the group's.
    against
        A second set of items, to compare the share of points that each ability earns.
    """
    from ogive.forms.prediction import predict_form

    form, other = names_or_file(items), names_or_file(against)
    result = predict_form(scale, form, group=group, mean=mean, sd=sd, against=other)
    output.deliver(result, [scale, form, other])
