"""Seeded histories of one folder: commands, edits, copies and kills, in any order."""

import hashlib
import json
import os
import shutil
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
from helpers import binary_responses, run_command

import ogive
from ogive.common.results import Result

TYPED = "items.csv", "statistics.csv", "scale-2024.json", "grades.csv", "candidates/note.html"


class Killed(BaseException):
    pass


class Recorded(Result):
    """What a command wrote, to be saved again without computing it again."""

    def __init__(self, folder, people):
        (listed,) = folder.glob(".ogive-*.json")
        self.kind, self.people = listed.stem.removeprefix(".ogive-"), people
        self.contents = visible(folder)
        self.rolls = [pd.read_csv(path) for path in folder.glob(".ogive-*.csv")]

    @property
    def output_kind(self):
        return self.kind

    def roll(self):
        return next(iter(self.rolls), None)

    def files(self):
        return {name: Bytes(content) for name, content in self.contents.items()}


class Bytes(bytes):
    def save(self, path):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(self)


def visible(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: p.read_bytes() for name, p in files.items() if name[0] != "." and p.is_file()}


def results_of_commands(folder, capsys):
    table = pd.DataFrame({"item": [f"i{k + 1}" for k in range(8)], "slope": 1.5, "difficulty": 0.0})
    ogive.Scale.from_table(table).save(scale := folder / "scale.json")
    results = []
    for seed, people in enumerate(("spring", "spring", "autumn")):
        answers = binary_responses(60, np.full(8, 1.5), np.zeros(8), seed=seed)
        answers.to_csv(many := folder / "many.csv", index=False)
        if seed != 1:
            sat = answers[:4]
        sat.assign(id=[f"{people}{3 * k}" for k in range(4)]).to_csv(
            few := folder / "few.csv", index=False
        )
        pages = ["--pages"] if seed != 1 else []
        for arguments in (
            ("grade", scale, few, "--cuts", f"pass={seed / 10}", *pages),
            ("score", scale, few),
            ("fit", many, "--model", "Rasch"),
            ("stats", many),
        ):
            out = folder / str(len(results))
            assert run_command(capsys, *arguments, "--out", out)[0] == 0
            results.append(Recorded(out, people if few in arguments else None))
    return results


def save_and_die(result, folder, steps, monkeypatch):
    """As under kill -9: from some step on, nothing more reaches the disk, not even tidying up."""
    done = count()

    def mortal(act):
        def step(*arguments, **keywords):
            if next(done) >= steps:
                raise Killed
            return act(*arguments, **keywords)

        return step

    with monkeypatch.context() as patch:
        for name in "rename", "replace", "unlink", "rmdir":
            patch.setattr(os, name, mortal(getattr(os, name)))
        result.save(folder)


def live_through(random, results, folder: Path, monkeypatch, seen):
    mine: dict[str, bytes] = {}
    saved: dict[str, Recorded] = {}
    unfinished = None
    folder.mkdir()

    for turn in range(14):
        before, event = (
            visible(folder),
            random.choices(["run", "kill", "edit", "copy"], [5, 5, 1, 1])[0],
        )
        if event == "edit":
            name = random.choice(TYPED if unfinished or not before else [*TYPED, *before])
            if unfinished and name in unfinished.contents:
                continue
            mine[name] = before.get(name, b"") + f"typed in turn {turn}\n".encode()
            Bytes(mine[name]).save(folder / name)
        elif event == "copy":
            hidden = None if random.random() < 0.7 else shutil.ignore_patterns(".*")
            folder = shutil.copytree(folder, folder.with_name(f"{folder.name}+"), ignore=hidden)
            if hidden:
                mine, saved, unfinished = before, {}, None
        else:
            is_rerun = unfinished is not None and random.random() < 0.6
            result = unfinished if is_rerun else random.choice(results)
            earlier = saved.get(result.kind)
            steps = random.randrange(30) if event == "kill" else np.inf
            try:
                save_and_die(result, folder, steps, monkeypatch)
            except ogive.OgiveError as refusal:
                others = (each.contents for each in saved.values() if each is not earlier)
                is_in_the_way = result.contents.keys() & set(mine).union(*others)
                is_record = earlier and (
                    earlier.people != result.people or earlier.contents.keys() & mine
                )
                assert is_in_the_way or is_record, refusal
                seen.add("refused")
                unfinished = None
            except Killed:
                now = visible(folder)
                ours = {name: now[name] for name in now.keys() - mine.keys()}
                # What shows is of one state of the folder, and never of both.
                states = [[*each.values()] for each in (saved, saved | {result.kind: result})]
                assert any(
                    all(any(r.contents.get(n) == data for r in state) for n, data in ours.items())
                    for state in states
                )
                if not (folder / ".ogive-unfinished/list").exists() and is_listed(result, folder):
                    saved[result.kind] = result
                seen.add("killed whole" if now == before else "killed in the moves")
                unfinished = result
            else:
                assert (
                    earlier is None
                    or earlier.people == result.people
                    or earlier.contents.keys() & mine
                )
                seen.add("recovered" if is_rerun else "saved")
                saved[result.kind], unfinished = result, None
        now = visible(folder)
        assert {name: now.get(name) for name in mine} == mine
        if unfinished is None:
            whole = {name: data for each in saved.values() for name, data in each.contents.items()}
            assert now == whole | mine


def is_listed(result, folder):
    listed = folder / f".ogive-{result.kind}.json"
    names = json.loads(listed.read_bytes()) if listed.exists() else {}
    return {name: checksum for name, checksum in names.items() if name[0] != "."} == {
        name: hashlib.sha256(data).hexdigest() for name, data in result.contents.items()
    }


def test_no_history_loses_a_users_byte_or_mixes_results(tmp_path, capsys, monkeypatch):
    results, seen = results_of_commands(tmp_path, capsys), set()
    for seed in range(int(os.environ.get("HISTORIES", 40))):
        live_through(Random(seed), results, tmp_path / f"history{seed}", monkeypatch, seen)
    assert seen == {"saved", "refused", "killed whole", "killed in the moves", "recovered"}
