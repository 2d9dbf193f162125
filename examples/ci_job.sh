#!/bin/sh
# A CI job: fail when a file says that it follows a decision that no longer binds.
# Files cite one like this:  -- Follows D-12
set -eu

status=0
for ref in $(git grep -hoE 'Follows D-[0-9]+' | cut -d' ' -f2 | sort -u); do
  # Exit 1 is an answer ("nothing binds"); exit 2 means that there was none.
  answer=$(slipmark binding "$ref" --json) || [ $? -eq 1 ] || exit 2
  if [ "$(echo "$answer" | python3 -c 'import json, sys; print(json.load(sys.stdin)["decision_id"])')" = "${ref#D-}" ]; then
    echo "$ref still binds"
  else
    status=1
    echo "$ref no longer binds, but these files follow it:"
    git grep -lE "Follows $ref([^0-9]|\$)"
    slipmark binding "$ref" || true
  fi
done
exit $status
