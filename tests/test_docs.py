"""The README and the manual: their examples run, and their links lead somewhere."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT, run_command

import ogive
from ogive.cli.main import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Examples that are slow, or need the reader's own files, are fenced as console or text.
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


def commands_in(script):
    for line in script.replace("\\\n", " ").splitlines():
        for step in line.split("&&"):
            program, *arguments = shlex.split(step, comments=True) or [""]
            if program in ("ogive", ".venv/bin/ogive"):
                yield arguments


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, name_of(page), "exec"), names)
        for arguments in commands_in(code) if language == "sh" else ():
            status, _, error = run_command(capsys, *arguments)
            assert status == 0, f"ogive {shlex.join(arguments)}: {error}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_reference_names_every_verb_and_command():
    reference = text_of(ROOT / "docs" / "reference.md")
    assert [name for name in ogive.__all__ if f"`{name}" not in reference] == []
    assert [name for name in COMMANDS if f"`ogive {name}" not in reference] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(command, capsys):
    status, printed, _ = run_command(capsys, command, "--help")
    assert status == 0
    assert re.search(rf"Examples?:\s+ogive {command}", printed)
