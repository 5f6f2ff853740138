"""A layer imports only layers below it."""

import re
import subprocess
import sys
from collections import Counter

from helpers import ROOT

LAYERS = [
    {"common", "errors"},
    {"roles"},
    {"models", "data"},
    {"scale", "engine"},
    {"design"},
    {"scoring", "linking", "generate"},
    {"calibration", "bank"},
    {"diagnostics", "inference"},
    {"populations", "exams", "forms"},
    {"simulation"},
    {"output", "plot"},
    {"cli", "__main__", "__init__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
PACKAGE = ROOT / "src" / "ogive"


def test_no_module_imports_from_a_higher_layer():
    upward = [
        (str(path.relative_to(PACKAGE)), imported)
        for path in PACKAGE.rglob("*.py")
        for imported in re.findall(r"^\s*from ogive\.(\w+)", path.read_text("utf-8"), re.MULTILINE)
        if HEIGHT[imported] > HEIGHT[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_the_engine_loads_no_pandas():
    modules = [
        ".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts)
        for p in (PACKAGE / "engine").rglob("*.py")
    ]
    program = f"import sys, {', '.join(modules)}; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


STAGES_OF_READING = [
    {"keywords", "columns", "headers", "worth"},
    {"formats", "responses"},
    {"tables"},
    {"request"},
    {"layouts"},
    {"marking"},
    {"blanks", "ratings", "statement", "origin", "orders"},
    {"read", "remote", "response_file", "__init__"},
]


def test_reading_goes_one_way():
    stage = {name: k for k, names in enumerate(STAGES_OF_READING) for name in names}
    backward = [
        (str(path.relative_to(PACKAGE)), imported)
        for path in (PACKAGE / "data").rglob("*.py")
        for imported in re.findall(r"from ogive\.data(?:\.| import )(\w+)", path.read_text("utf-8"))
        if stage[imported] > stage[path.relative_to(PACKAGE).parts[1].removesuffix(".py")]
    ]
    assert backward == []


def test_no_two_classes_have_one_name():
    sources = (path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class ([A-Z]\w+)", text))
    assert [name for name, count in names.items() if count > 1] == []
