"""A tiny Bolt app that uses every surface of the sandbox."""

from contextlib import contextmanager

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def section(text, **more):
    return {"type": "section", "text": mrkdwn(text), **more}


def button(label, **more):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **more}


def option(value):
    return {"text": plain(value.title()), "value": value}


def field(name, element, **more):
    element = {"action_id": name, **element}
    return {
        "type": "input",
        "block_id": name,
        "label": plain(name.title()),
        "element": element,
        **more,
    }


def modal(*blocks):
    frame = {"type": "modal", "callback_id": "form", "title": plain("Record a decision")}
    return frame | {"submit": plain("Save"), "blocks": list(blocks)}


def form(wording):
    areas = [option("storage"), option("billing")]
    return modal(
        field("wording", {"type": "plain_text_input", "initial_value": wording, "max_length": 80}),
        field("area", {"type": "static_select", "options": areas, "initial_option": areas[0]}),
        field("also", {"type": "multi_static_select", "options": areas}, optional=True),
        field("flags", {"type": "checkboxes", "options": [option("urgent")]}, optional=True),
    )


def card(text):
    sure = {"title": plain("Sure?"), "text": plain("It will go."), "confirm": plain("Yes")}
    buttons = [
        button("Approve", style="primary", value="1"),
        button("Edit"),
        button("Dismiss", style="danger", confirm=sure | {"deny": plain("No")}),
    ]
    return [
        section(f":hourglass_flowing_sand: *Proposed decision*\n&gt; {text}"),
        {"type": "context", "elements": [mrkdwn("React with :white_check_mark: to ratify")]},
        {"type": "actions", "elements": buttons},
    ]


def home(query=""):
    search = field("search", {"type": "plain_text_input"}, dispatch_action=True)
    found = section(f"Results for {query}" if query else "Everything", accessory=button("Edit"))
    return {
        "type": "home",
        "blocks": [{"type": "header", "text": plain("Decisions")}, search, found],
    }


@contextmanager
def running(slack, client):
    app = App(client=client)

    @app.event("message")
    def propose(event, say):
        if event.get("text", "").startswith("Decision:"):
            say(text="Proposed", blocks=card(event["text"]), thread_ts=event["ts"])

    @app.event("app_mention")
    def greet(event, say):
        say(f"Hello <@{event['user']}>")

    @app.event("app_home_opened")
    def show_home(event):
        client.views_publish(user_id=event["user"], view=home())

    @app.action("search")
    def search(ack, body):
        ack()
        query = body["view"]["state"]["values"]["search"]["search"]["value"]
        client.views_publish(user_id=body["user"]["id"], view=home(query))

    @app.command("/slipmark")
    def echo(ack, command):
        said = f"You said {command['text']}"
        ack(text=said, blocks=[section(said, accessory=button("Approve"))])

    @app.action("approve")
    def approve(ack, body, respond):
        ack()
        respond(f"Approved by <@{body['user']['id']}>", replace_original=True)

    @app.action("dismiss")
    def dismiss(ack, respond):
        ack()
        respond(delete_original=True)

    @app.action("edit")
    @app.shortcut("record_decision")
    def open_form(ack, body):
        wording = body.get("message", {}).get("text", "")
        client.views_open(trigger_id=body["trigger_id"], view=form(wording))
        ack()

    @app.view("form")
    def save(ack, body, view):
        values = {name: state[name] for name, state in view["state"]["values"].items()}
        if values["wording"]["value"].endswith("?"):
            ack(response_action="errors", errors={"wording": "That is a question."})
            return
        ack()
        chosen = [values["area"]["selected_option"], *values["also"]["selected_options"]]
        chosen += values["flags"]["selected_options"]
        words = [values["wording"]["value"], *(each["value"] for each in chosen)]
        client.chat_postMessage(channel=body["user"]["id"], text=" / ".join(words))

    handler = SocketModeHandler(app, slack.app_token, ping_interval=0.5)
    handler.connect()
    try:
        slack.wait_for(lambda: slack.connections)
        yield app
    finally:
        handler.close()
