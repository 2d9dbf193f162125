#!/bin/sh
# Only a copy that the user installed is run: never one from the repository, and nothing is fetched.
case $(command -v slipmark) in
  /*) slipmark stop-hook 2>/dev/null ;;
esac
# Claude Code reads exit code 2 as "keep working", so a check that cannot run must not return it.
exit 0
