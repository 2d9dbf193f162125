"""`python -m slipmark`."""

import os.path
import sys

# Python puts the working directory first, where a user's own bot/ or ledger/ would shadow ours.
# Only modules that the interpreter has already loaded are used until it is gone.
_ours = os.path.realpath(os.path.join(__file__, "..", ".."))  # noqa: PTH118
if not sys.flags.safe_path and os.path.realpath(sys.path[0]) != _ours:
    del sys.path[0]

from slipmark.cli import main  # noqa: E402

main()
