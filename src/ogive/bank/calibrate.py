"""An item bank from each sitting's p and r.

The command takes its options, defaults and help from here, so importing this loads no library.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ogive.common.signatures import spelt_out, with_defaults
from ogive.errors import OgiveError, one_of

if TYPE_CHECKING:
    from ogive.bank.result import Bank


class BankKeywords(TypedDict, total=False):
    r: str | None
    percent: bool | None
    guess: str | float | Mapping[str, float | None]
    anchors: Any
    drop_last: int | Mapping[str, int]
    estimator: Literal["weighted", "paper", "covariances", "products", "urry"]
    covariances: Any
    keep_misfits: bool
    allow_mismatch: bool
    nodes: int | None


@spelt_out(
    guess="type", drop_last=0, estimator="weighted", keep_misfits=False, allow_mismatch=False
)
def calibrate_bank(statistics: Any, **keywords: Unpack[BankKeywords]) -> "Bank":
    """Put the items of several test forms on one scale, from their p and r alone.

        bank = ogive.calibrate_bank("statistics.csv")
        bank.items, bank.groups, bank.residuals, bank.scale

    Parameters
    ----------
    statistics
        A file or a DataFrame with a row for each item in each form: form, item, n, p, and one of
        rit, rir, rbis and rbis_rest. Optionally type (MC, CR) and group.
    r
        The kind of correlation, where the column does not say: rit (item-total), rir (item-rest),
        rbis (biserial) or rbis_rest.
    percent
        p is a percentage. Needed only where some are 1 or less.
    guess
        `type` estimates one guess for each item type and `common` one for all. A number fixes it,
        as do numbers by type (in the command, MC=0.25,TF=0.5). CR items have 0 unless named.
    anchors
        A Scale. Its items keep their curves, and new items join its scale.
    drop_last
        Leave out the last items of speeded forms: a number for all, or numbers by form (in the
        command, 2024=5,2025=3).
    estimator
        The default, or one of De Gruijter's (1986): paper (Eq. 12), covariances (Eq. 10), products
        (Eq. 6), urry (his starting values).
    covariances
        The covariance of each pair of items, as `ogive stats --pairs` writes it.
    keep_misfits
        Keep in the fit a row that contradicts its item's other sittings.
    allow_mismatch
        Go on although the anchors do not describe these p values.
    nodes
        Integrate with this many Gauss-Hermite nodes, as the paper did with 7.
    """
    from ogive.bank.anchoring import checked
    from ogive.bank.constraints import AnchorItems, Guesses
    from ogive.bank.estimation import ESTIMATORS, BankEstimation
    from ogive.bank.moments import NormalNodes
    from ogive.bank.result import summarise
    from ogive.bank.table import read_statistics
    from ogive.common.files import paths_among
    from ogive.scale import as_anchors

    asked = with_defaults(calibrate_bank, keywords)
    anchors, covariances, nodes = asked["anchors"], asked["covariances"], asked["nodes"]
    name = one_of(asked["estimator"], ESTIMATORS, "estimator")
    if ESTIMATORS[name].needs_pairs and covariances is None:
        raise OgiveError(
            f"The estimator {name!r} needs the covariance of each pair of items. Give "
            "covariances= (--covariances): item_statistics(pairs=True) makes them from responses."
        )
    grid = NormalNodes.even() if nodes is None else NormalNodes.gauss_hermite(nodes)
    table = read_statistics(
        statistics, asked["r"], asked["percent"], asked["drop_last"], covariances
    )
    if name == "products" and len(table.names) > 1:
        raise OgiveError(
            f"The estimator 'products' (Eq. 6) is for one sitting, and these are "
            f"{len(table.names):,}. Use 'covariances' (Eq. 10), its form for several."
        )
    known = AnchorItems.of(anchors, table)
    table = replace(table, item_names=known.item_names)
    guesses = Guesses.planned(table, asked["guess"], known.entries)
    estimation = BankEstimation(table, known, guesses, ESTIMATORS[name], grid)
    estimation.run(asked["keep_misfits"])
    settings = {**asked, "estimator": name, "r": table.kind, "anchors": int(known.mask.sum())}
    settings["covariances"] = None if covariances is None else "(table)"
    allow_mismatch = bool(settings.pop("allow_mismatch"))
    bank = summarise(estimation, settings, paths_among(statistics, anchors, covariances))
    return checked(bank, as_anchors(anchors).provenance, allow_mismatch) if bank.anchors else bank
