"""Starts the command line, as `slipmark` or as `python -m slipmark`."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Run a command. A hook runs before each of an agent's edits, so it does not wait for Click."""
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        gc.disable()
        from slipmark.app.hooks import run_hook

        code = run_hook(sys.argv[2:])
        gc.freeze()  # Python would otherwise search every object for cycles as it exits
        sys.exit(code)
    from slipmark import cli

    cli.main()


if __name__ == "__main__":
    # `-m` puts the working directory first, where a project's own `mcp/` would hide the library.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
