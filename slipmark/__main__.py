"""Starts the command line, as `slipmark` or as `python -m slipmark`."""

import atexit
import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Run a command. A hook runs before each of an agent's edits, so it does not wait for Click."""
    atexit.register(gc.freeze)  # Python would otherwise search every object for cycles as it exits
    command = sys.argv[1] if sys.argv[1:] else None
    if command in ("hook", "verify"):
        gc.disable()  # they make few cycles, and looking for some would add a tenth to their time
    if command == "hook" and not {"-h", "--help"} & {*sys.argv}:
        from slipmark.app.hooks import run_hook

        sys.exit(run_hook(sys.argv[2:]))
    if command == "ledger":
        from slipmark.app.startup import fast_imports

        with fast_imports():
            import slipmark.cli.admin.ledger  # noqa: F401
    from slipmark import cli

    cli.main()


if __name__ == "__main__":
    # `-m` puts the working directory first, where a project's own `mcp/` would hide the library.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
