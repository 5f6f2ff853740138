"""The `ogive` process."""

import atexit
import gc


def run() -> None:
    # Imports make many objects and no garbage. Searching them again and again, and once more at
    # exit, would take a quarter of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from ogive.cli.main import main

    main()


if __name__ == "__main__":
    run()
