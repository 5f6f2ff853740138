"""The report as its reader meets it, in headless Chromium."""

import os
import re
from pathlib import Path

import chromium
import numpy as np
import pytest
from helpers import binary_responses
from playwright.sync_api import expect

import ogive

ROWS = "#item-table tbody tr"


@pytest.fixture(scope="module")
def browser():
    if chromium.PROGRAM is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("no Chromium is on PATH: on Debian, apt-get install chromium")
    with chromium.launched() as running:
        yield running


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report. The test fails if the page complains or asks for anything else."""
    complaints, pages, path = [], [], tmp_path / "report.html"

    def open_report(result, width=1100, **settings):
        page = browser.new_page(viewport={"width": width, "height": 800}, **settings)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked))
        page.goto(ogive.report(result, path).as_uri())
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


def names(page):
    return page.locator(f"{ROWS} td:first-child a").all_text_contents()


def sort_by(page, header):
    page.locator("#item-table th").get_by_text(header, exact=True).click()


def test_the_table_sorts_both_ways(opened, fit):
    page, difficulty = opened(fit), fit.items.set_index("item")["difficulty"].round(2)
    assert names(page) == list(difficulty.index)
    sort_by(page, "Difficulty")
    assert list(difficulty[names(page)]) == sorted(difficulty)
    sort_by(page, "Difficulty")
    assert list(difficulty[names(page)]) == sorted(difficulty, reverse=True)


def test_the_table_filters_by_name_type_and_reason(opened, fit, miskeyed):
    page = opened(fit)
    page.fill("#filter", "b7")
    assert names(page) == ["B7"]
    page.fill("#filter", "CR")
    assert names(page) == list(fit.items.query("type == 'CR'")["item"])
    page.fill("#filter", "no such item")
    assert names(page) == []
    page = opened(miskeyed)
    page.check("#flagged")
    assert names(page) == ["i3"]


def test_a_row_holds_the_estimate_its_error_and_its_curve(opened, fit):
    row = opened(fit).locator(ROWS).first
    slope, error = fit.items["slope"][0], ogive.standard_errors(fit)["slope_se"][0]
    assert f"{slope:.2f}±{error:.2f}" in row.text_content()
    points = re.findall(r"([\d.]+) ([\d.]+)", row.locator("path").first.get_attribute("d"))
    x, y = np.array(points, float).T
    theta, probability = 6 * (x - 2) / 92 - 3, 1 - (y - 3) / 34
    expected = 1 / (1 + np.exp(-slope * (theta - fit.items["difficulty"][0])))
    # A byte for the height, and a tenth of a pixel.
    assert probability == pytest.approx(expected, abs=0.006)


def test_a_comparison_switches_models_and_draws_them_together(opened, comparison):
    page = opened(comparison)
    assert page.input_value("#view") == comparison.best["aic"]
    for model, fit in comparison.fits.items():
        page.select_option("#view", model)
        assert f"{fit.items['slope'][0]:.2f}" in page.locator(ROWS).first.text_content()
    page.locator(ROWS).first.click()
    legend = [*comparison.fits, "Observed, at the 4PL’s abilities"]
    expect(page.locator("#detail .legend li")).to_have_text(legend)


def test_an_item_has_an_address_and_back_closes_it(opened, miskeyed):
    page = opened(miskeyed)
    detail, start = page.locator("#detail"), page.url
    page.locator("#summary a").first.click()
    expect(detail).to_contain_text("B (looks right)")
    assert page.url == f"{start}#item=i3"
    page.go_back()
    expect(detail).to_be_hidden()
    page.go_forward()
    expect(detail).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).to_have_url(start)
    page.goto("about:blank")
    page.goto(f"{start}#item=i7")
    expect(page.locator("#detail-name")).to_have_text("i7")
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_url(start)


def test_the_controls_and_the_table_agree_after_back(opened, comparison):
    page = opened(comparison)
    page.select_option("#view", "2PL")
    page.fill("#filter", "B7")
    # The new entry has its state at once, for a reader who leaves before the next event.
    assert page.evaluate("document.querySelector('nav a').click(), history.state") is not None
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#view"), page.input_value("#filter")) == ("2PL", "B7")
    assert names(page) == ["B7"] and page.text_content("#count").startswith("2PL: 1 of")


def test_the_filter_goes_by_whole_numbers_groups_and_sittings(opened, comparison, grouped, bank):
    page = opened(comparison)
    page.select_option("#view", "4PL")
    for text, found in [("4", ["A4", "B4", "C4"]), ("item b 7", ["B7"])]:
        page.fill("#filter", text)
        assert names(page)[:3] == found and all(text[-1] in name for name in names(page))
    page = opened(grouped)
    page.fill("#filter", "south")
    assert names(page)[0] == "B7"
    page, (sitting, items) = opened(bank), next(iter(bank.residuals.groupby("group")["item"]))
    page.fill("#filter", sitting)
    assert {*items} <= {*names(page)} < {*bank.items["item"]}


def test_focus_stays_clear_of_the_header_and_a_phone_shows_the_reasons(opened, grouped):
    page = opened(grouped, width=360)
    assert page.locator(f"{ROWS}.flagged td:first-child small").first.is_visible()
    page.locator(f"{ROWS} a").last.focus()
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        header = page.locator("#item-table th").first.bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= header["y"] + header["height"]


@pytest.mark.skipif("AXE_CORE" not in os.environ, reason="AXE_CORE does not name axe.min.js")
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_no_barrier(opened, miskeyed, graded, theme):
    def violations(page):
        page.evaluate(Path(os.environ["AXE_CORE"]).read_text("utf-8"))
        return [found["id"] for found in page.evaluate("axe.run()")["violations"]]

    assert violations(opened(graded, color_scheme=theme)) == []
    page = opened(miskeyed, color_scheme=theme)
    assert violations(page) == []
    page.locator("#summary a").first.click()
    expect(page.locator("#detail")).to_be_visible()
    assert violations(page) == []


@pytest.mark.parametrize("kind", ["grouped", "comparison", "bank", "study", "odd", "updated"])
def test_every_kind_fits_a_phone_and_a_sheet_of_paper(opened, request, kind):
    page = opened(request.getfixturevalue(kind), width=360)
    too_wide = "document.documentElement.scrollWidth > innerWidth"
    assert not page.evaluate(too_wide)
    sort_by(page, "Slope")
    page.locator(ROWS).first.click()
    expect(page.locator("#detail .chart").last).to_be_visible()
    # A4 inside its margins.
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    assert not page.evaluate(too_wide)


def test_more_of_a_reason_come_likeliest_first_with_their_probability(opened):
    slopes = [*np.linspace(-1, -2.5, 14), *[1.5] * 100]
    fit = ogive.fit(binary_responses(200, slopes, np.zeros(114)))
    page = opened(fit)
    page.get_by_role("link", name="2 more").click()
    assert names(page) == list(ogive.mislabelled(fit)["item"])
    expect(page.locator(f"{ROWS} td.reason").last).to_contain_text("estimated probability")


def test_names_stay_text(opened, odd):
    page = opened(odd)
    assert names(page) == list(odd.scale.item_names)
    page.locator("#summary a").first.click()
    expect(page.locator("#detail-name")).to_have_text(odd.scale.item_names[0])
    assert "<b>North</b>" in page.text_content("#groups")
    assert page.locator("img, #groups b").count() == 0


def test_without_scripts_the_table_is_still_there(opened, fit):
    page = opened(fit, java_script_enabled=False)
    assert page.locator("noscript tbody tr").count() == len(fit.items)


def test_ten_thousand_items_are_drawn_on_demand(opened):
    difficulty = np.random.default_rng(1).uniform(-1, 1, 10_000)
    wide = ogive.fit(binary_responses(100, 1.0, difficulty), "Rasch")
    page = opened(wide)
    assert page.locator(ROWS).count() == 250
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#items .paper table").first.locator("tbody tr").count() == 2000
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.click("#more")
    assert page.locator(ROWS).count() == 1250
    expect(page.locator(":focus")).to_have_text("i251")
    page.get_by_role("button", name="Copy table: Items").click()
    expect(page.locator("#window + .tools")).to_contain_text("Copied 10,000 rows.")
    sort_by(page, "Difficulty")
    easiest = wide.items.set_index("item")["difficulty"].round(2)
    assert easiest[names(page)[0]] == easiest.min()
    page.fill("#filter", "i10000")
    assert names(page) == ["i10000"]
