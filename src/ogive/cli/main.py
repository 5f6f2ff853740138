"""The entry point: the list of commands, and how errors end."""

import io
import os
import shlex
import sys
import warnings
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NoReturn

from ogive.common.questions import Question
from ogive.common.version import __version__
from ogive.errors import OgiveError

# Each command's name, and the module and function behind it.
COMMANDS = {
    "fit": "calibration:fit",
    "compare": "calibration:compare",
    "score": "scoring:score",
    "plausible": "populations:plausible",
    "estimate": "populations:estimate",
    "item-map": "populations:item_map",
    "items": "diagnostics:items",
    "persons": "diagnostics:persons",
    "dependence": "diagnostics:dependence",
    "dif": "diagnostics:dif",
    "link": "linking:link",
    "equate": "exams:equate",
    "grade": "exams:grade",
    "regrade": "exams:regrade",
    "update": "exams:update",
    "convert": "linking:convert",
    "bank": "bank:bank",
    "stats": "bank:stats",
    "predict": "bank:predict",
    "assemble": "forms:assemble",
    "adapt": "forms:adapt",
    "predict-share": "forms:predict_share",
    "mislabelled": "forms:mislabelled",
    "simulate": "studies:simulate",
    "study": "studies:study",
    "replicate": "studies:replicate",
}


def _run(arguments: Sequence[str]) -> None:
    # Imported here, so that Ctrl-C ends cleanly during start-up too.
    from cyclopts import App, Parameter

    from ogive.cli.output_options import command_line

    command_line.set(arguments)
    app = App(
        name="ogive",
        help="Item response theory: calibrate tests, compare models, score people, link scales.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        suppress_keyboard_interrupt=False,
    )
    # One command is loaded to run it, and all of them to list them with their descriptions.
    names = [name for name in arguments[:1] if name in COMMANDS] or COMMANDS
    for position, name in enumerate(names):
        app.command(resolve_name(f"ogive.cli.{COMMANDS[name]}"), name=name, sort_key=position)
    app(arguments)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _run(arguments)
    except OgiveError as error:
        print(f"Error: {error}", file=sys.stderr)
        if isinstance(error, Question) and error.answer:
            print(f"\n  {shlex.join(['ogive', *arguments, *error.options])}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(0)
