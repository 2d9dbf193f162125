"""What a person has entered in a view, in the form that Slack reports it."""

from typing import Any

from slipmark.errors import InputError
from slipmark.seed.slack.blockkit import options_of
from slipmark.seed.slack.protocol import Json
from slipmark.seed.slack.workspace import controls

# The field of the state that each kind of input fills. Text inputs fill `value`.
_FIELDS = {
    "static_select": "selected_option",
    "radio_buttons": "selected_option",
    "overflow": "selected_option",
    "multi_static_select": "selected_options",
    "checkboxes": "selected_options",
    "users_select": "selected_user",
    "multi_users_select": "selected_users",
    "channels_select": "selected_channel",
    "multi_channels_select": "selected_channels",
    "conversations_select": "selected_conversation",
    "multi_conversations_select": "selected_conversations",
    "datepicker": "selected_date",
    "timepicker": "selected_time",
}


def entry(control: Json, value: Any) -> Json:
    """The state of a control once `value` is typed, or the options with that value are chosen."""
    field = _field(control)
    if field.endswith("s"):
        value = [value] if isinstance(value, str) and value else list(value or [])
    elif value is not None and not isinstance(value, str):
        raise InputError(f"{control['action_id']} takes one string, not {value!r}")
    else:
        value = value or None
    if field == "selected_options":
        value = [_option(control, each) for each in value]
    elif field == "selected_option" and value:
        value = _option(control, value)
    return {"type": control["type"], field: value}


def state_of(surface: Json, entered: Json) -> Json:
    """`state` for a surface, from its initial values and what was entered, by block and action."""
    values: Json = {}
    for block, control in controls(surface):
        if control["type"] not in ("button", "overflow", "workflow_button"):
            block_id, action_id = block["block_id"], control["action_id"]
            state = entered.get(block_id, {}).get(action_id) or _initial(control)
            values.setdefault(block_id, {})[action_id] = state
    return {"values": values}


def filled(view: Json, values: Json) -> Json:
    """Entries for the input blocks that `values` names."""
    inputs = _inputs(view)
    if unknown := values.keys() - inputs.keys():
        raise InputError(f"the view has no input {sorted(unknown)}; it has {sorted(inputs)}")
    elements = {block_id: inputs[block_id]["element"] for block_id in values}
    return {
        block_id: {element["action_id"]: entry(element, values[block_id])}
        for block_id, element in elements.items()
    }


def problems(view: Json, state: Json) -> dict[str, str]:
    """What Slack's own client objects to before the app hears of a submission."""
    found = {}
    for block_id, block in _inputs(view).items():
        element = block["element"]
        value = state["values"][block_id][element["action_id"]][_field(element)]
        most = element.get("max_length", element.get("max_selected_items", 3000))
        unit = "characters" if isinstance(value, str) else "items"
        if not value:
            if not block.get("optional"):
                found[block_id] = "Please complete this required field."
        elif len(value) > most:
            found[block_id] = f"Use at most {most} {unit}."
        elif len(value) < element.get("min_length", 0):
            found[block_id] = f"Use at least {element['min_length']} {unit}."
    return found


def _inputs(view: Json) -> dict[str, Json]:
    return {block["block_id"]: block for block in view["blocks"] if block["type"] == "input"}


def _field(control: Json) -> str:
    return _FIELDS.get(control["type"], "value")


def _initial(control: Json) -> Json:
    field = _field(control)
    initial = control.get(f"initial_{field.removeprefix('selected_')}")
    return {"type": control["type"], field: initial or ([] if field.endswith("s") else None)}


def _option(control: Json, value: str) -> Json:
    options = {option["value"]: option for option in options_of(control)}
    if value not in options:
        raise InputError(f"{value!r} is not an option; choose from {list(options)}")
    return options[value]
