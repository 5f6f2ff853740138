"""The reports of a fit and of a comparison."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ogive.calibration.errors import METHODS
from ogive.calibration.raters import RatedFit
from ogive.calibration.result import Fit
from ogive.diagnostics.item_findings import key_analysis
from ogive.diagnostics.overall.model_fit import ModelFit, fit_test_if_quick
from ogive.errors import listing
from ogive.inference import likelihood_ratio
from ogive.inference.comparison import (
    NOTABLE_GHP,
    Comparison,
    folder_of,
    shown_criteria,
    shown_rmsd,
)
from ogive.output.page import (
    ABOUT_CURVES,
    REPORT,
    Block,
    Chapter,
    Figure,
    Links,
    Page,
    SideBySide,
    TitledTable,
    View,
    as_blocks,
    counted,
    equations,
    repeating,
    to_look_at,
    withheld,
)
from ogive.output.topics import dimensions, items, raters, scales
from ogive.output.topics.review import ABOUT_PASSAGES, Review
from ogive.scoring.ranking import ranking

_MOST_DIFFERENT = 10


def fit_page(fit: Fit, command: str | None, ranked: bool = False) -> Page:
    review = Review.of(fit, key_analysis(fit), command)
    return review_page(replace(review, ranking=ranking(fit) if ranked else None), command)


def review_page(review: Review, command: str | None, test: ModelFit | str | None = None) -> Page:
    fit = review.fit
    overall = dimensions.chapter(test or fit_test_if_quick(fit, review.design), review.dimensions)
    criteria = (
        f"The log-likelihood is {fit.loglik:.2f}, with {counted(fit.n_parameters, 'parameter')}. "
        f"AIC is {fit.aic:.1f}, BIC {fit.bic:.1f} and GHP {fit.ghp:.4f}."
    )
    ranks = [] if review.ranking is None else [_ranking(review.ranking)]
    model = [_models_used(fit), *equations([fit.scale]), criteria, *review.notes]
    return Page(
        title=f"{fit.scale.model_used(fit.model)} calibration",
        subtitle=_sample(fit),
        alarms=review.alarms,
        summary=[
            " ".join([*(str(part.blocks[0]) for part in ranks), to_look_at(review.view)]),
            _reliability(review),
            *_set_aside(review),
        ],
        names_people=bool(ranks),
        before_items=[
            *ranks,
            Chapter("The test", [SideBySide([*_figures(review)])]),
            *([raters.chapter(fit)] if isinstance(fit, RatedFit) else []),
            overall,
            *_passages(fit),
            *_groups(review),
        ],
        views=[review.view],
        about_items=_about_items(fit, [review]),
        after_items=[
            Chapter("The model", model),
            _data(review),
            _repeating("fit", fit, {}, command),
        ],
    )


def comparison_page(result: Comparison, command: str | None) -> Page:
    analysis = key_analysis(next(iter(result.fits.values())))
    reviews = {name: Review.of(fit, analysis, command) for name, fit in result.fits.items()}
    files = {model: f"{folder_of(model)}/{REPORT}" for model in reviews if command is not None}
    best = reviews[result.best["aic"]]
    under, fit = f"Under the {best.fit.model}, ", best.fit
    notes = [f"{model}: {note}" for model, review in reviews.items() for note in review.notes]
    models = [*_converged(result), *equations(each.scale for each in result.fits.values()), *notes]
    own_settings = {"model": None, "models": list(reviews), **result.settings}
    figures: list[Block] = [
        f"These are for the {fit.model}.",
        SideBySide([*_figures(best, reviews)]),
    ]
    title = f"Comparison of {counted(len(reviews), 'model')}"
    return Page(
        title=title,
        subtitle=_sample(fit),
        alarms=[alarm for review in reviews.values() for alarm in review.alarms],
        summary=[
            f"{result.verdict()} {under}{_continued(to_look_at(best.view))}",
            under + _continued(_reliability(best)),
            *_set_aside(best),
        ],
        before_items=[
            _criteria(result, reviews, files),
            Chapter("The test", figures),
            dimensions.chapter(result.overall[fit.model], best.dimensions),
            *_groups(best),
        ],
        views=[_with_distances(review.view, result) for review in reviews.values()],
        first_view=list(reviews).index(fit.model),
        about_items=_about_items(fit, reviews.values()),
        after_items=[
            Chapter("The models", models),
            _data(best),
            _repeating("compare", fit, own_settings, command),
        ],
        parts={
            file: review_page(reviews[model], command, result.overall[model])._replace(
                part_of=(title, f"../{REPORT}")
            )
            for model, file in files.items()
        },
    )


def _ranking(table: pd.DataFrame) -> Chapter:
    who = table.iloc[:, : table.columns.tolist().index("n")]
    who = who if who.size else pd.DataFrame({"row": table.index + 1}, table.index)
    shown = who.assign(
        rank=table["rank"], could_be=[*map("{} to {}".format, table["best"], table["worst"])]
    )
    shown = shown.join(table[["theta", "se", "sum_score", "n"]].rename(columns={"se": "theta_se"}))
    first, rivals = who.iloc[0, 0], (table["best"] == 1).sum() - 1
    lead = f"{first} is first, and {rivals:,} of the others could be too, within their errors."
    note = (
        "Standard errors are in brackets. A rank could be better by all who are not clearly ahead, "
        "and worse by all who are not clearly behind (p < 0.05 for each pair). θ counts an item by "
        "how well it tells strong from weak, so its order can differ from that of the sum."
    )
    return Chapter("Ranking", [lead, TitledTable("", shown, note, 2)])


def _figures(review: Review, others: Mapping[str, Review] | None = None) -> Iterator[Figure]:
    yield from scales.scale_figures(review.fit.scale)
    if "rmsd" in review.table:
        caption = (
            "How far each item's answers lie from its curve. This cutoff catches gross misfit; the "
            "bootstrap of ogive.item_fit catches more."
        )
        yield Figure(items.item_fit(review.table.dropna(subset="rmsd")), caption)
    yield from _guessing_figures([each.fit for each in (review, *(others or {}).values())])


def _guessing_figures(fits: list[Fit]) -> Iterator[Figure]:
    """The guessing paper's two figures, each from the model that estimates what it shows."""

    def estimating(parameter: str) -> list[Fit]:
        return [fit for fit in fits if parameter in fit.parameter_names]

    for fit in estimating("guessers")[:1]:
        caption = f"The share of people who guess at each item, under the {fit.model}."
        yield Figure(scales.guessers(fit.scale), caption)
    for fit in (estimating("slip") or estimating("guess"))[:1]:
        if any(scales.has_asymptotes(fit.scale)):
            slip = ", and that of failure at the highest" if estimating("slip") else ""
            caption = f"The chance of success at the lowest abilities{slip}, under the {fit.model}."
            yield Figure(scales.guess_and_slip(fit.scale), caption)


def _sample(fit: Fit) -> str:
    groups, n_items = len(fit.scale.populations), len(set(fit.scale.item_names))
    among = f" in {groups:,} groups" if groups > 1 else ""
    return f"{counted(fit.n_persons, 'person')}{among}, {counted(n_items, 'item')}"


def _continued(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _converged(result: Comparison) -> list[str]:
    done = [model for model, fit in result.fits.items() if fit.converged]
    if len(done) == len(result.fits):
        return ["Every model converged."]
    return [f"These converged: {listing(done, 20)}."] if done else []


def _reliability(review: Review) -> str:
    if review.reliability is None:
        return "Reliability is not known here, as the responses stayed on the cluster."
    share, se = review.reliability[["reliability", "se"]].iloc[0]
    figure = f"{share:.2f}" if share < 0.995 else "over 0.99"
    found = () if isinstance(review.dimensions, str) else review.dimensions.findings
    doubt = "".join(f" {f.message}" for f in found if f.severity == "warning")
    return (
        f"Reliability is {figure}: a person's ability is measured with a standard error of "
        f"about {se:#.2g}, where abilities have an SD of {review.fit.scale.pooled.sd:.2f}.{doubt}"
    )


def _set_aside(review: Review) -> Iterator[str]:
    for reason, names in review.set_aside.items():
        yield f"Set aside, as {reason}: {listing(names, 20)}."


def _criteria(
    result: Comparison, reviews: Mapping[str, Review], files: Mapping[str, str]
) -> Chapter:
    criteria = shown_criteria(result.table, result.best)
    if any(zeros := [fit.n_free - fit.n_parameters for fit in result.fits.values()]):
        criteria.insert(2, "more at 0", zeros)
    criteria["items to look at"] = [review.view.n_flagged for review in reviews.values()]
    note = (
        "Lower is better, and * marks the best. GHP is AIC over twice the number of answers; a "
        f"model is notably worse when its GHP is more than {NOTABLE_GHP} above the best. A guess "
        "or slip of exactly 0 does not count as a parameter."
    )
    blocks: list[Block] = [TitledTable("Criteria", criteria, note)]
    if files:
        blocks.append(Links("Each model has a report of its own:", files))
    if len(reviews) > 1:
        note = (
            "The typical distance between the two curves that are farthest apart, as a share of "
            "the points. Open an item to see them."
        )
        most = result.differences.nlargest(_MOST_DIFFERENT, "distance")
        most = most.drop(columns="group", errors="ignore")
        blocks.append(TitledTable("Where the models differ most", most, note))
    blocks += as_blocks(result.absolute_fit())
    blocks += as_blocks(likelihood_ratio.shown(result.tests))
    blocks.append(TitledTable("RMSD by item type", shown_rmsd(result.rmsd)))
    return Chapter("Which model", blocks)


def _with_distances(view: View, result: Comparison) -> View:
    distances = {"models_differ": result.differences["distance"]} if len(result.fits) > 1 else {}
    return view._replace(table=view.table.assign(**distances))


def _passages(fit: Fit) -> Iterator[Chapter]:
    if fit.scale.effects:
        said = [str(finding) for finding in fit.findings if finding.code in ABOUT_PASSAGES]
        note = (
            "Standard errors are in brackets. The variance is that of what a passage adds to "
            f"people's ability, whose own variance is {fit.scale.pooled.sd**2:.2f}. The larger it "
            "is, the less each further item on that passage tells."
        )
        table = fit.passages.filter(["passage", "items", "variance", "se"])
        shown = TitledTable("", table.rename(columns={"se": "variance_se"}), note, 2)
        yield Chapter("Passages", [*said, shown])


def _groups(review: Review) -> Iterator[Chapter]:
    if review.fit.estimates_groups:
        shown = SideBySide([*_of_large_groups(review)])
        yield Chapter("Groups", [shown, *withheld(len(review.small_groups))])


def _of_large_groups(review: Review) -> Iterator[Figure | TitledTable]:
    fit, small = review.fit, review.small_groups
    table = fit.groups[~fit.groups["group"].isin(small)]
    if review.reliability is not None and len(review.reliability) > 1:
        table = table.merge(review.reliability[["group", "reliability"]][1:], how="left")
    if len(table) > 1:
        shown = [group for group in fit.scale.populations if group.name not in small]
        yield Figure(scales.groups(shown), "As the model estimates it.")
    if len(table):
        yield TitledTable(
            "", table, "Standard errors are in brackets." if "mean_se" in table else ""
        )


def _about_items(fit: Fit, reviews: Iterable[Review]) -> str:
    signed = ", and MD the signed one" if any("md" in each.table for each in reviews) else ""
    errors = "ogive.standard_errors gives the standard errors, which are left out here."
    if fit.errors is not None:
        errors = (
            f"Under each estimate is its standard error ({METHODS[fit.errors.method]}); one "
            "that is fixed, on a bound or not identified has none."
        )
    return (
        f"{ABOUT_CURVES} Its dots are what was observed. p is the share of the points that "
        "people earned. RMSD is the typical distance between the observed curve and the "
        f"model's{signed}. {errors}"
    )


def _models_used(fit: Fit) -> str:
    counts = Counter({item.name: item.family.name for item in fit.scale.entries}.values())
    used = ", ".join(f"the {name} for {counted(count, 'item')}" for name, count in counts.items())
    return f"Fitted by marginal maximum likelihood: {used}." + " It converged." * fit.converged


def _data(review: Review) -> Chapter:
    rule = "An item that a person was not given counts neither for nor against them."
    weight = review.fit.settings.get("weight")
    weighted = ["Sampling weights were scaled to sum to the number of persons."] if weight else []
    return Chapter("Data and missing answers", [rule, *review.data_notes, *weighted])


def _repeating(function: str, fit: Fit, changes: Mapping[str, Any], command: str | None) -> Chapter:
    return repeating(function, "responses,", {**changes, **fit.settings, **changes}, command)
