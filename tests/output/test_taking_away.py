"""Saving charts, copying tables, printing and finding items, in Chromium and in Firefox."""

import io
import json
import os
import re
import shutil
import subprocess
import time
from xml.etree import ElementTree

import chromium
import firefox
import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses
from matplotlib.image import imread

import ogive

A4_RIGHT_MARGIN = (210 - 14) / 25.4 * 72


def require(program, package):
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"a program is missing: on Debian, apt-get install {package}")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def page(request, tmp_path_factory):
    if request.param == "firefox":
        if firefox.PROGRAM is None:
            pytest.skip("no Firefox is on PATH: on Debian, apt-get install firefox-esr")
        with firefox.opened() as page:
            yield page
        return
    require(chromium.PROGRAM, "chromium")
    with chromium.launched() as browser:
        page = browser.new_page(color_scheme="dark")
        page.downloads = tmp_path_factory.mktemp("saved")
        page.on("download", lambda file: file.save_as(page.downloads / file.suggested_filename))
        yield page


@pytest.fixture
def show(page, tmp_path):
    def open_report(result, address="", width=1100):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto("about:blank")
        page.goto(ogive.report(result, tmp_path / "report.html").as_uri() + address)

    return open_report


@pytest.fixture(scope="module")
def wide():
    """Items Q01 to Q14, with more attributes than fit on paper. Q04 differs in one country."""
    theta, difficulty = np.random.default_rng(1).normal(size=1500), np.linspace(-1, 1, 14)
    table = binary_responses(1500, 1.3, difficulty, theta=theta)
    table.loc[1000:, "i4"] = binary_responses(1500, 1.3, difficulty + 1.2, theta=theta)["i4"]
    sheet = pd.DataFrame({"item": [f"Q{k:02}" for k in range(1, 15)], "chapter": ["1", "3-1"] * 7})
    sheet["topic"] = "=Adding fractions with unlike denominators"
    for k in range(12):
        sheet[f"earlier_{k}"] = -(k + 0.47 + np.arange(14) * 100).round(2)
    groups = np.repeat(["AUT", "DEU", "NLD"], 500)
    return ogive.fit(table.set_axis(sheet["item"], axis=1), items=sheet, group=groups)


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll({selector!r})].map((e) => e.textContent)")


def box(page, selector):
    return page.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")


def found(page, text):
    field = "document.getElementById('filter')"
    page.evaluate(f"{field}.value = {text!r}; {field}.dispatchEvent(new Event('input'))")
    return texts(page, "#item-table td:first-child a")


def saved(page, button, name):
    page.click(button)
    path, deadline = page.downloads / name, time.monotonic() + 30
    while not (path.exists() and path.stat().st_size) and time.monotonic() < deadline:
        page.evaluate("new Promise((done) => setTimeout(done, 50))")
    return path


def copied(page, button):
    """What is put on the clipboard, as a table of text and as HTML."""
    page.evaluate(
        "addEventListener('copy', ({ clipboardData: c }) => document.body.dataset.copied = "
        "JSON.stringify([c.getData('text/plain'), c.getData('text/html')]))"
    )
    page.click(button)
    text, markup = json.loads(page.evaluate("document.body.dataset.copied"))
    return pd.read_csv(io.StringIO(text), sep="\t"), markup


def printed(page):
    """The words on the paper. None may reach into the right margin."""
    require(shutil.which("pdftotext"), "poppler-utils")
    command = ["pdftotext", "-bbox", "-", "-"]
    boxes = subprocess.run(command, input=page.pdf(format="A4"), capture_output=True, check=True)
    words = re.findall(r'xMax="([\d.]+)"[^>]*>(.*?)</word>', boxes.stdout.decode())
    assert max(float(right) for right, _ in words) < A4_RIGHT_MARGIN + 1
    return [word for _, word in words]


def test_a_chart_is_saved_with_its_title_axes_and_legend(page, show, miskeyed):
    show(miskeyed, "#item=i3")
    name = "i3-Who-chose-each-option"
    drawing = saved(page, "dialog [aria-label^='Save SVG']", f"{name}.svg").read_text("utf-8")
    root = ElementTree.fromstring(drawing)
    expected = {"i3: Who chose each option", "Share of the answers", "A (key)", "B (looks right)"}
    assert expected <= {*root.itertext()} and not re.search("currentColor|var\\(", drawing)
    pixels = imread(saved(page, "dialog [aria-label^='Save PNG']", f"{name}.png"))
    assert pixels.shape[:2] == (4 * int(root.get("height")), 4 * int(root.get("width")))
    assert (pixels[[0, -1]] == 1).all() and (pixels[:, [0, -1]] == 1).all()
    assert np.isclose(pixels[..., :3], np.array([0xD5, 0x5E, 0]) / 255, atol=0.01).all(2).any()


def test_every_chart_and_table_has_its_buttons(page, show, graded):
    show(graded)
    buttons = texts(page, ".tools button")
    assert buttons.count("Save PNG") == len(texts(page, ".chart")) > 0
    assert buttons.count("Copy table") == len(texts(page, "table")) > 0


def test_a_copied_table_has_plain_numbers_and_no_formula(page, show, wide):
    show(wide)
    table, markup = copied(page, "#window + .tools button")
    items = wide.with_errors().items
    assert list(table["Item"]) == list(items["item"]) and set(table["n"]) == {1500}
    assert list(table["Difficulty"]) == pytest.approx(list(items["difficulty"]), abs=0.0051)
    assert list(table["Difficulty SE"]) == pytest.approx(list(items["difficulty_se"]), abs=0.0051)
    assert table["Topic"][0].startswith("'=Adding")
    assert re.search(r"<td style=\"mso-number-format:[^>]*>3-1</td>", markup)
    groups, _ = copied(page, "#groups .scroll + .tools button")
    assert list(groups["Mean"]) == pytest.approx(list(wide.groups["mean"]), abs=0.00051)


def test_a_wide_table_is_printed_whole(page, show, wide):
    show(wide)
    words = printed(page)
    earlier = wide.items.filter(like="earlier").astype(float).to_numpy().ravel()
    assert {f"−{-value:,.2f}" for value in earlier} <= {*words}
    assert words.count("Q14") > 1 and "continued" in words and "Copy" not in words


def test_an_open_item_is_printed_with_its_evidence_and_alone(page, show, miskeyed):
    show(miskeyed, "#item=i3")
    words = " ".join(printed(page))
    for part in ("2PL calibration", "Likely wrong key", "B (looks right)", "The curve", "Slope"):
        assert part in words
    assert "i7" not in words and "Close" not in words


def test_the_filter_keeps_a_name_whole_and_a_group_to_its_own_findings(page, show, wide):
    show(wide)
    assert found(page, "Q1") == found(page, "q 01") == ["Q01"]
    assert found(page, "harder") == found(page, "harder NLD") == ["Q04"]
    assert len(found(page, "AUT")) == 14 and texts(page, "#item-table .flagged") == []
    page.click("#flagged")
    assert found(page, "AUT") == [] and found(page, "NLD") == ["Q04"]
    assert texts(page, "#item-table td.reason") == ["poor fit in a group (NLD)"]


def test_the_filter_knows_the_words_of_the_summary(page, show, updated):
    show(updated)
    drifted, kept = (list(updated.anchors.query(q)["item"]) for q in ("renewed", "~renewed"))
    assert found(page, "drifted") == found(page, "easier") == drifted
    assert {*found(page, "new")} == {*updated.added}
    assert {*kept} <= {*found(page, "anchors")} <= {*updated.anchors["item"]}


def test_a_link_to_an_unknown_item_says_so(page, show, wide):
    show(wide, "#item=Q1")
    assert "no item called “Q1”" in texts(page, "dialog[open]")[0]
    assert texts(page, "dialog a") == ["Q01"]


def test_a_phone_keeps_row_labels_and_close_in_sight(page, show, assembled, miskeyed):
    show(assembled, width=360)
    table = ".scroll[aria-label^=Information]"
    page.evaluate(f"document.querySelector({table!r}).scrollLeft = 999")
    label = f"{table} tbody td:first-child"
    assert box(page, label)["left"] == pytest.approx(box(page, table)["left"], abs=1)
    assert page.evaluate(f"document.querySelector({label!r}).innerText").split() == ["1", "−1.000"]
    show(miskeyed, "#item=i3", width=360)
    assert page.evaluate("detail.scrollTop = 9999; detail.scrollTop") > 200
    assert box(page, "#close")["top"] > box(page, "dialog")["top"]
