"""The forms for editing, contesting and recording a decision."""

import json
from collections.abc import Sequence

from slipmark.bot.client.slack import Json
from slipmark.bot.views.blocks import context, label, quotation, words
from slipmark.bot.views.buttons import button_value
from slipmark.ledger import limits
from slipmark.ledger.decisions.queries import Decision

EDIT, CONTEST, RECORD = "edit_decision", "contest_decision", "record_decision"
STATEMENT, PATHS, REPO, REPLACES, REASON = "statement", "paths", "repo", "replaces", "reason"

MOST_OPTIONS = 100
METADATA = 3_000


def edit(decision: Decision, replaceable: Sequence[Decision], parts: list[Json]) -> Json:
    """`parts` are the inputs for its optional parts."""
    blocks = [
        statement_input(decision.statement),
        *parts,
        text_input(
            PATHS,
            "Files it governs",
            "\n".join(decision.paths),
            limit=3_000,
            hint="One gitignore-style pattern on each line, like db/**",
        ),
        text_input(
            REPO,
            "Only in this repository",
            decision.repo,
            limit=201,
            hint="OWNER/NAME, or empty for all",
            multiline=False,
        ),
    ]
    if replaceable:
        blocks.insert(1, _replaces(decision, replaceable))
    blocks.append(context("Saving clears any approvals, so that nobody ratifies unseen text."))
    return form(EDIT, f"Edit {decision.ref}", "Save", blocks, button_value(decision))


def contest(decision: Decision) -> Json:
    reason = text_input(REASON, "Why do you object?", None, limit=limits.REASON, optional=False)
    blocks = [words(decision.statement), reason]
    return form(CONTEST, f"Contest {decision.ref}", "Contest", blocks, button_value(decision))


def record(statement: str, source: Json) -> Json:
    """`source` comes back with the submission; its quote is cut until it fits."""
    while len(metadata := json.dumps(source)) > METADATA:
        source = source | {"quote": source["quote"][: len(source["quote"]) * 3 // 4]}
    blocks = [
        statement_input(statement),
        context("This posts a card. It binds once it is ratified."),
    ]
    if source["quote"].strip():
        blocks.insert(0, quotation(source["quote"]))
    return form(RECORD, "Record as decision", "Propose", blocks, metadata)


def explanation(blocks: list[Json]) -> Json:
    return {"type": "modal", "title": label("Slipmark"), "close": label("Close"), "blocks": blocks}


def entered(view: Json, field: str) -> str:
    return str(_state(view, field).get("value") or "")


def chosen(view: Json, field: str) -> list[str]:
    return [option["value"] for option in _state(view, field).get("selected_options") or ()]


def picked(view: Json, field: str) -> str | None:
    option: Json = _state(view, field).get("selected_option") or {}
    return option.get("value")


def _state(view: Json, field: str) -> Json:
    state: Json = view["state"]["values"].get(field, {}).get(field, {})
    return state


def form(callback: str, title: str, submit: str, blocks: list[Json], metadata: str) -> Json:
    return {
        "type": "modal",
        "callback_id": callback,
        "title": label(title, 24),
        "submit": label(submit),
        "close": label("Cancel"),
        "private_metadata": metadata,
        "blocks": blocks,
    }


def statement_input(text: str) -> Json:
    limit = limits.STATEMENT
    return text_input(STATEMENT, "Decision", text[:limit], limit=limit, optional=False)


def text_input(
    field: str,
    name: str,
    initial: str | None,
    *,
    limit: int,
    hint: str | None = None,
    optional: bool = True,
    multiline: bool = True,
) -> Json:
    element = {"type": "plain_text_input", "multiline": multiline, "max_length": limit}
    filled = {"initial_value": initial} if initial else {}
    return input_block(field, name, element | filled, hint, optional)


def _replaces(decision: Decision, replaceable: Sequence[Decision]) -> Json:
    options = {
        each.id: {"text": label(f"{each.ref} {each.statement}"), "value": str(each.id)}
        for each in replaceable
    }
    element: Json = {
        "type": "multi_static_select",
        "options": list(options.values()),
        "max_selected_items": limits.REPLACES,
        "placeholder": label("Nothing"),
    }
    if selected := [options[each] for each in decision.replaces if each in options]:
        element["initial_options"] = selected
    return input_block(REPLACES, "Replaces", element, "These stop binding once it is ratified.")


def input_block(
    field: str, name: str, element: Json, hint: str | None, optional: bool = True
) -> Json:
    block = {"type": "input", "block_id": field, "label": label(name), "optional": optional}
    hinted = {"hint": label(hint, 2_000)} if hint else {}
    return block | hinted | {"element": element | {"action_id": field}}
