import pandas as pd

import ogive

ANSWERS = pd.DataFrame({f"Q{k}": [0, 1] for k in range(1, 7)})


def attributes(**columns):
    sheet = pd.DataFrame({"item": list(ANSWERS), **columns})
    return [dict(item.attributes) for item in ogive.read(ANSWERS, items=sheet).items]


def test_text_and_numbers_stay_with_the_items(tmp_path):
    (tmp_path / "sheet.csv").write_text(
        "item,content,time,code,section\nQ1,Number,1.5,007,1.1\nQ2,,2,8,1.10\n"
    )
    first, second = ogive.read(ANSWERS, items=tmp_path / "sheet.csv").items
    assert dict(first.attributes) == {
        "content": "Number",
        "time": 1.5,
        "code": "007",
        "section": "1.1",
    }
    assert dict(second.attributes) == {"time": 2.0, "code": "8", "section": "1.10"}


def test_what_could_be_a_key_stays_behind():
    found = attributes(
        key=list("ABDCAB"),
        old_key=list("123412"),
        Lösung=list("ABDCAB"),
        richtig=list("124312"),
        block=list("ABABAB"),
        half=list("AAABBB"),
        slope=[1.0] * 6,
    )
    assert found[0] == {"block": "A", "half": "A"}
