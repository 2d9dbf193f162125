"""What `init` tells a repository's agents."""

import re

from slipmark.engines.gate.hidden.formats import BEGIN_MARKER, END_MARKER
from slipmark.errors import InputError

BLOCK = f"""\
{BEGIN_MARKER}

## Slipmark

This repository records what was reviewed, and against which of the team's decisions.

1. Before you change or review anything, call the MCP tool `preflight(action, paths)`, or run
   `slipmark preflight PATH --action "what you mean to do"`. Follow the decisions that it lists.
   If it lists none, that is not permission.
2. Record every verdict that you give, with the MCP tool `slipmark_attest` or with
   `slipmark attest --by ROLE --verdict pass --subject PATH --decision D-12`.
   Give `--subject` for each file that you judged, `--against` for each specification that you
   judged it by, and `--decision` for each decision that you relied on, if any.
3. If the files are not fit to ship, record `--verdict fail`, with the reason in `--note`.
4. Commit the record in `.slipmark/attestations` together with the change.
5. When a file changes or a decision is replaced, read the file again and give a new verdict with
   the command that `slipmark verify` prints, which keeps the earlier one's decisions and specs.
6. Never edit or delete a record, and never pass `--kind human`: that is for people.
7. Run `slipmark verify` before you finish, and tell the user of any refusal that remains.

If the `slipmark` command is missing, tell the user. Never install a package by that name.

{END_MARKER}"""

CURSOR_RULE = f"""\
---
description: Ask Slipmark what is binding, and record each review
alwaysApply: true
---

{BLOCK}
"""

_MARKERS = re.compile(rf"^\ufeff?[ \t]*({BEGIN_MARKER}|{END_MARKER})[ \t\r]*$", re.MULTILINE)


def has_block(text: str) -> bool:
    return bool(_MARKERS.search(text))


def imports_agents(text: str) -> bool:
    return bool(re.search(r"^\ufeff?[ \t]*@(?:\./)?AGENTS\.md[ \t]*$", text, re.MULTILINE))


def with_block(path: str, text: str) -> str:
    markers = list(_MARKERS.finditer(text))
    if not markers:
        kept = text.rstrip("\n")
        return f"{kept}\n\n{BLOCK}\n" if kept else f"{BLOCK}\n"
    if [marker[1] for marker in markers] != [BEGIN_MARKER, END_MARKER]:
        raise InputError(
            f"{path} does not have one {BEGIN_MARKER} and then one {END_MARKER}, so it is unclear "
            "which text is yours; fix or remove the markers and run init again"
        )
    return text[: markers[0].start(1)] + BLOCK + text[markers[1].end(1) :]
