"""An output folder loses no file, and keeps no stale one."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command

import ogive
from ogive import OgiveError
from ogive.common.results import Result
from ogive.simulation.running import open_journal


@dataclass(frozen=True, repr=False, eq=False)
class NewResult(Result):
    contents: dict

    def files(self):
        return self.contents


def new(*names, value=1):
    return NewResult({name: pd.DataFrame({"x": [value]}) for name in names})


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "answers.csv"
    binary_responses(200, np.ones(6), np.linspace(-1, 1, 6)).to_csv(path, index=False)
    return path


def test_a_second_run_removes_only_its_own_stale_files(tmp_path):
    new("a.csv", "edited.csv", "input.csv", "gone/b.csv", "shared/c.csv").save(tmp_path)
    for name in "edited.csv", "shared/mine.txt", "mine.txt":
        (tmp_path / name).write_text("mine")
    new("a.csv", value=2).save(tmp_path, inputs=[tmp_path / "input.csv"])
    mine = dict.fromkeys(("edited.csv", "shared/mine.txt", "mine.txt"), b"mine")
    assert contents(tmp_path) == {"a.csv": b"x\n2\n", "input.csv": b"x\n1\n", **mine}
    assert not (tmp_path / "gone").exists()


def test_an_edited_result_is_not_replaced(tmp_path):
    new("a.csv", "b.csv").save(tmp_path)
    (tmp_path / "b.csv").write_text("x,remark\n1,check this\n")
    before = contents(tmp_path)
    with pytest.raises(OgiveError, match=r"would replace b\.csv"):
        new("a.csv", "b.csv", value=2).save(tmp_path)
    assert contents(tmp_path) == before


def test_a_run_that_fails_midway_leaves_the_earlier_result(tmp_path):
    class Interrupted:
        def save(self, path):
            raise KeyboardInterrupt

    new("a.csv", "b.csv").save(tmp_path)
    before = sorted(tmp_path.iterdir()), contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        NewResult({"a.csv": {"x": 2}, "c.csv": Interrupted()}).save(tmp_path)
    assert (sorted(tmp_path.iterdir()), contents(tmp_path)) == before


def test_a_list_cannot_reach_outside_its_folder(tmp_path):
    new("a.csv").save(tmp_path)
    listed = (tmp_path / ".ogive-new_result.json").read_text()
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / ".ogive-new_result.json").write_text(listed.replace("a.csv", "../a.csv"))
    new("b.csv").save(tmp_path / "inner")
    assert (tmp_path / "a.csv").exists()


def test_files_that_no_list_vouches_for_are_the_users(answers, tmp_path, capsys):
    (tmp_path / "statistics.csv").write_text("form,item,n,p,rit\nA,i1,200,0.5,0.3\n")
    fit = ogive.fit(answers)
    fit.save(tmp_path)
    (tmp_path / ".ogive-fit.json").unlink()
    fit.scale.save(tmp_path / "scale-2024.json")
    before = contents(tmp_path)
    for command in ("stats", answers), ("fit", answers), ("link", *[tmp_path / "scale.json"] * 2):
        code, _, error = run_command(capsys, *command, "--out", tmp_path)
        assert code == 2 and "would replace" in error and contents(tmp_path) == before


def test_a_file_that_cannot_be_moved_leaves_the_earlier_result(tmp_path, monkeypatch):
    """As when a spreadsheet has it open, on Windows."""
    new("a.csv", "open.csv", "pages/1.csv").save(tmp_path)
    (tmp_path / "pages").chmod(0o700)
    before, rename = contents(tmp_path), Path.rename

    def unless_open(source, target):
        if source == tmp_path / "open.csv":
            raise PermissionError(13, "In use")
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(OgiveError, match=r"open\.csv: In use"):
        patch.setattr(Path, "rename", unless_open)
        new("a.csv", "open.csv", "pages/2.csv", value=2).save(tmp_path)
    assert contents(tmp_path) == before
    mode = (tmp_path / "pages").stat().st_mode
    new("pages/2.csv").save(tmp_path)
    assert (tmp_path / "pages").stat().st_mode == mode


def test_runs_at_once_do_not_mix(tmp_path):
    names = ["a.csv", *(f"pages/{k}.csv" for k in range(30))]
    new(*names).save(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: new(*names, value=value).save(tmp_path), range(8)))
    assert len(set(contents(tmp_path).values())) == 1 and len(contents(tmp_path)) == 31


SCALE = ogive.Scale.from_table(
    pd.DataFrame({"item": [f"i{k + 1}" for k in range(20)], "slope": 1.5, "difficulty": 0.0})
)


def sitting(seed, ids):
    answers = binary_responses(40, np.full(20, 1.5), np.zeros(20), seed=seed)
    return answers if ids is None else answers.assign(id=[*ids])


def graded(answers):
    return ogive.grade(SCALE, answers, cuts={"pass": 0})


@pytest.mark.parametrize(
    ("spring", "autumn"),
    [(range(100, 180, 2), range(102, 182, 2)), (range(40), range(40)), (None, None)],
    ids=["other IDs", "running numbers", "no IDs"],
)
@pytest.mark.parametrize("save", [Result.save, ogive.candidate_pages])
def test_results_of_people_give_way_only_to_their_own(spring, autumn, save, tmp_path):
    first = sitting(1, spring)
    save(graded(first[:-1]), tmp_path)
    late_script_and_new_key = first.assign(i1=1 - first["i1"])
    save(graded(late_script_and_new_key), tmp_path)
    before = contents(tmp_path)
    for others in sitting(2, autumn), first[:20]:
        with pytest.raises(OgiveError, match="Their results would be lost"):
            save(graded(others), tmp_path)
    assert contents(tmp_path) == before


def class_sheet(seed, first=0):
    """Options chosen under the key A, by students who are as able on every test."""
    ability, rng = np.linspace(-2, 2, 30)[:, None], np.random.default_rng(seed)
    is_right = rng.logistic(size=(30, 20)) < ability + 1
    chosen = np.where(is_right, "A", rng.choice([*"BCD"], is_right.shape))
    sheet = pd.DataFrame(chosen, columns=[f"Q{k + 1}" for k in range(20)])
    given = ["Ada", "Ben", "Cem", "Dora", "Eli", "Fay", "Gus"][first : first + 6]
    sheet.insert(0, "First name", given * 5)
    sheet.insert(0, "Last name", np.repeat(["Ash", "Bell", "Cruz", "Dunn", "Fox"], 6))
    return sheet


def marked(sheet, key="A" * 20, **options):
    return ogive.grade(sheet, cuts={"pass": "60%"}, key=key, **options)


@pytest.mark.parametrize("save", [Result.save, ogive.candidate_pages])
def test_the_marks_of_one_test_give_way_to_no_other_test_of_that_class(save, tmp_path):
    save(marked(first := class_sheet(1), key="AB" * 10), tmp_path)
    first.loc[3, "Q2"] = "D"
    save(marked(first.sort_values("First name"), drop="Q1"), tmp_path)
    before = contents(tmp_path)
    for other, why in (
        (class_sheet(2), "another test or sitting"),
        (class_sheet(1).rename(columns=lambda name: name.replace("Q", "T")), "other questions"),
        (class_sheet(1, first=1), r"not in this run: 5 \(Ash Ada, "),
    ):
        with pytest.raises(OgiveError, match=why):
            save(marked(other), tmp_path)
    assert contents(tmp_path) == before
    for path in tmp_path.glob("[!.]*"):
        path.unlink()
    save(marked(class_sheet(2)), tmp_path)


def test_a_workbook_is_a_record_without_the_tables_beside_it(tmp_path):
    marked(class_sheet(1)).save(tmp_path)
    for path in tmp_path.glob("[!.]*"):
        if path.suffix != ".xlsx":
            path.unlink()
    with pytest.raises(OgiveError, match=r"marks\.xlsx.*not in this run"):
        marked(class_sheet(2, first=1)).save(tmp_path)


def test_an_edited_page_does_not_stay_among_new_grades(tmp_path, capsys):
    class_sheet(1).to_csv(answers := tmp_path / "class.csv", index=False)
    command = "grade", answers, "--key", "A" * 20, "--out", tmp_path / "out", "--cuts"
    assert run_command(capsys, *command, "60%", "--pages")[0] == 0
    page = tmp_path / "out/candidates/Ash_Ada.html"
    assert "Candidate Ash Ada<" in page.read_text()
    page.write_text(page.read_text() + "See me.")
    code, _, error = run_command(capsys, *command, "10%")
    assert code == 2 and "candidates/Ash_Ada.html" in error
    page.rename(tmp_path / "kept.html")
    assert run_command(capsys, *command, "10%")[0] == 0


@pytest.mark.parametrize("command", ["score", "persons", "predict-share", "plausible"])
def test_every_table_of_persons_is_a_record(command, tmp_path, capsys):
    SCALE.save(scale := tmp_path / "scale.json")
    codes = []
    for name in "AAB":
        sitting(1, (f"{name}{3 * k}" for k in range(40))).to_csv(tmp_path / "x.csv", index=False)
        files = ("--scale", scale) if command == "persons" else (scale,)
        arguments = command, *files, tmp_path / "x.csv", "--out", tmp_path / "out"
        code, _, error = run_command(capsys, *arguments)
        codes.append(code)
    assert codes == [0, 0, 2] and "not in this run: 40 (A0, " in error


def test_no_page_is_named_as_another_person(tmp_path):
    ids = ["A/1", "A_1", "B/1", "B 1", "c1", "C1", "D E", "A_1_row_1", "nul"]
    paths = ogive.candidate_pages(graded(sitting(1, None)[:9].assign(id=ids)), tmp_path)
    assert [path.stem for path in paths] == [
        *("A_1_row_1_row_1", "A_1", "B_1_row_3", "B_1_row_4", "c1_row_5", "C1_row_6"),
        *("D_E", "A_1_row_1", "nul_row_9"),
    ]


def test_commands_share_a_folder_and_run_again(answers, tmp_path, capsys):
    def run(*arguments):
        code, _, error = run_command(capsys, *arguments, "--out", tmp_path)
        assert code == 0, error
        return contents(tmp_path).keys()

    scale = tmp_path / "scale.json"
    run("fit", answers, "--report")
    run("score", scale, answers, "--plausible-values", 2)
    run("persons", answers)
    everything = run("dependence", answers)
    assert everything - run("fit", answers) == {"report.html"}
    stale = {"report.html", "plausible_values.csv", "group_means.csv"}
    assert stale <= everything - run("score", scale, answers)
    assert {"person_fit.csv", "local_dependence.csv", "persons.csv"} <= run("fit", answers)
    ogive.fit(answers).save(tmp_path)
    before = contents(tmp_path)
    code, _, error = run_command(capsys, "convert", tmp_path / "items.csv", "--out", tmp_path)
    assert code == 2 and "would replace scale.json" in error and contents(tmp_path) == before


def test_a_users_item_sheet_is_kept(answers, tmp_path, capsys):
    (tmp_path / "items.csv").write_text("item,key\ni1,A\n")
    code, _, error = run_command(capsys, "fit", answers, "--out", tmp_path)
    assert code == 2 and "would replace items.csv" in error
    assert [path.name for path in tmp_path.iterdir()] == ["items.csv"]


def test_the_folder_of_a_model_that_is_no_longer_compared_goes(answers, tmp_path):
    ogive.compare(answers, ["Rasch", "1PL", "2PL"]).save(tmp_path)
    ogive.compare(answers, ["Rasch", "2PL"]).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"Rasch", "2PL"}


def test_a_report_goes_stale_with_its_result(answers, tmp_path):
    first, second = ogive.fit(answers, "Rasch"), ogive.fit(answers)
    first.save(tmp_path)
    report = ogive.report(second, tmp_path)
    second.save(tmp_path)
    assert "2PL calibration" in report.read_text("utf-8")
    first.save(tmp_path)
    assert not report.exists()


def test_a_single_file_replaces_only_its_like(answers, tmp_path):
    fit = ogive.fit(answers)
    for name, save in ("x.json", fit.scale.save), ("x.html", lambda path: ogive.report(fit, path)):
        save(tmp_path / name)
        save(tmp_path / name)
        (tmp_path / name).write_text("mine")
        with pytest.raises(OgiveError, match="would be lost"):
            save(tmp_path / name)


def test_a_study_is_refused_before_it_runs(answers, tmp_path):
    design = {"sizes": [100], "models": ["2PL"], "replications": 1, "out": tmp_path}
    (tmp_path / "errors.csv").write_text("mine")
    with pytest.raises(OgiveError, match=r"would replace errors\.csv"):
        ogive.study(ogive.fit(answers), **design)
    (tmp_path / "errors.csv").unlink()
    assert not list(tmp_path.iterdir())
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("CREATE TABLE diary (day)")
    with pytest.raises(OgiveError, match="another program's database"):
        ogive.study(ogive.fit(answers), **design)


def test_a_study_starts_afresh_on_the_journal_of_the_first_release(tmp_path):
    design = {"scale": "old checksum", "sizes": [100], "version": "0.1.0"}
    with open_journal(tmp_path, design) as journal:
        journal.add(100, 1, b"")
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 0")
    with pytest.raises(OgiveError, match="sizes"), open_journal(tmp_path, design | {"sizes": [9]}):
        pass
    with open_journal(tmp_path, design | {"scale": "new checksum"}) as journal:
        assert not journal.done()
    with pytest.raises(OgiveError, match="differs in scale"), open_journal(tmp_path, design):
        pass
