"""The entry point: the list of commands, and how errors end."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, Parameter

from ogive import __version__
from ogive.cli.output_options import command_line
from ogive.errors import OgiveError

# Each command's name, and the module and function behind it.
COMMANDS = {
    "fit": "calibration:fit",
    "compare": "calibration:compare",
    "score": "scoring:score",
    "items": "diagnostics:items",
    "persons": "diagnostics:persons",
    "dependence": "diagnostics:dependence",
    "dif": "diagnostics:dif",
    "link": "linking:link",
    "convert": "linking:convert",
    "bank": "bank:bank",
    "stats": "bank:stats",
    "predict": "bank:predict",
    "simulate": "studies:simulate",
    "study": "studies:study",
    "replicate": "studies:replicate",
}


def application() -> App:
    app = App(
        name="ogive",
        help="Item response theory: calibrate tests, compare models, score people, link scales.",
        version=__version__,
        default_parameter=Parameter(negative=()),
    )
    for position, (name, home) in enumerate(COMMANDS.items()):
        app.command(f"ogive.cli.{home}", name=name, sort_key=position)
    return app


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    command_line.set(sys.argv[1:] if arguments is None else arguments)
    try:
        application()(arguments)
    except OgiveError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(0)
