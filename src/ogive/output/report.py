"""The verb `report`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import jinja2

from ogive.common.files import REPORT_START, FilePath, refuse_to_replace, write_text
from ogive.common.results import count_as_part
from ogive.common.threads import serial_blas
from ogive.common.version import __version__
from ogive.errors import OgiveError
from ogive.output import svg, tables
from ogive.output.chart import (
    GUIDE,
    MOST_STYLES,
    Chart,
    Style,
    abilities,
    ability_axis,
    style,
    unit_axis,
)
from ogive.output.page import REPORT, Page, View, capitalised

# By the class of the result. Only the page that is asked for is imported, with what it reports on.
_PAGES = {
    "Fit": "fits:fit_page",
    "RatedFit": "fits:fit_page",
    "Review": "fits:review_page",
    "Comparison": "fits:comparison_page",
    "Bank": "banks:bank_page",
    "Update": "exams:update_page",
    "Grading": "exams:grading_page",
    "Regrading": "exams:regrading_page",
    "PlausibleValues": "populations:plausible_page",
    "SurveyEstimates": "populations:estimates_page",
    "Assembly": "forms:assembly_page",
    "Adapted": "forms:adaptive_page",
    "Study": "studies:study_page",
    "Replicated": "studies:replication_page",
}


def report(result: Any, path: FilePath, *, title: str | None = None, ranking: bool = False) -> Path:
    """Write one HTML file about a result, such as a fit, a bank or a grading, and return its path.

        ogive.report(fit, "report.html", title="Mathematics, grade 4")

    It works offline, prints well and holds no person's data. A folder as `path` gets report.html.
    `ranking=True` adds to a fit's report the ranking of those tested, such as language models.
    """
    path = Path(path).expanduser()
    target = path / REPORT if path.is_dir() or not path.suffix else path
    if target.suffix.lower() not in (".html", ".htm"):
        raise OgiveError(
            f"A report is a web page, so it cannot be {target}. End the name in .html."
        )
    if ranking and (kind := type(result).__name__) not in ("Fit", "RatedFit"):
        raise OgiveError(f"A {kind} has no ranking. Pass a fit, or leave out ranking=.")
    page = _page(result, None, title, **{"ranked": True} if ranking else {})
    refuse_to_replace(target, REPORT_START, "a report")
    _write(page, target)
    if target.name == REPORT:
        count_as_part(target, result)
    return target


class _ReportFile(NamedTuple):
    page: Page

    def save(self, path: Path) -> None:
        _write(self.page, path)


def report_files(result: Any, command: str, title: str | None = None) -> dict[str, _ReportFile]:
    """What `--report` writes: for a comparison, also a report in each model's folder."""
    page = _page(result, command, title)
    return {file: _ReportFile(own) for file, own in {REPORT: page, **page.parts}.items()}


def _page(result: Any, command: str | None, title: str | None, **options: bool) -> Page:
    if (kind := type(result).__name__) not in _PAGES:
        raise OgiveError(
            f"There is no report for a {kind}. Pass what ogive.fit, compare, calibrate_bank, "
            "update, grade, regrade, plausible_values, estimate, assemble, adapt or study returned."
        )
    # A page takes many small products, between which the threads of BLAS would only spin.
    with serial_blas():
        page: Page = resolve_name(f"ogive.output.topics.{_PAGES[kind]}")(result, command, **options)
    if title is None:
        return page
    return page._replace(title=str(title), subtitle=f"{page.title}: {page.subtitle}")


def _write(page: Page, path: Path) -> None:
    looks = [style(position if page.curves_differ else 0) for position in range(len(page.views))]
    data = {
        "views": [
            {**tables.as_data(view), **_look(look)}
            for view, look in zip(page.views, looks, strict=True)
        ],
        "first": page.first_view,
        "together": page.curves_differ,
        "looks": [_look(style(position)) for position in range(MOST_STYLES)],
        "plain": _look(GUIDE),
    }
    frames = [[*_frames(view)] for view in page.views]
    write_text(path, template("report.html").render(page=page, data=data, frames=frames))


def _look(look: Style) -> dict[str, Any]:
    return {"colour": svg.colour(look), "dashes": look.dashes}


def _frames(view: View) -> Iterator[Chart]:
    """The axes on which the page's script draws an item, and then each kind of its evidence."""
    binary = view.scale.most_categories == 2
    up = unit_axis("Probability of a right answer" if binary else "Expected share of the points")
    curve = Chart("Item curve", ability_axis(abilities(view.scale)), up)
    for frame in (
        curve,
        *(each.frame or curve._replace(title=each.title) for each in view.evidence),
    ):
        yield frame._replace(y=frame.y._replace(low=0.0, high=1.0))


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ogive.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["capitalised"] = capitalised
    environment.globals.update(svg=svg, tables=tables, version=__version__, zip=zip)
    return environment.get_template(name)
