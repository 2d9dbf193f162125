"""Runs the command line as `python -m slipmark`."""

import sys

if __name__ == "__main__":
    # `-m` puts the working directory first, where a project's own `mcp/` would hide the library.
    if not sys.flags.safe_path:
        del sys.path[0]

    from slipmark.cli import main

    main()
