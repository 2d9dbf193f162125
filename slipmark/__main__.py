"""Where both `slipmark` and `python -m slipmark` begin."""

import os
import sys
from os.path import realpath


def main() -> None:
    # The working directory and PYTHONPATH come first, so a user's own bot/ or ledger/ would shadow
    # ours. Only modules that the interpreter has already loaded are used until that is mended.
    ours = realpath(f"{__file__}/../..")
    if not sys.flags.safe_path and realpath(sys.path[0]) != ours:
        del sys.path[0]
    if given := os.environ.get("PYTHONPATH"):
        theirs = {realpath(folder) for folder in given.split(os.pathsep)} - {ours}
        sys.path.sort(key=lambda folder: realpath(folder) in theirs)

    from slipmark import cli

    cli.main()


if __name__ == "__main__":
    main()
