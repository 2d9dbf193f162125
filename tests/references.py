"""Write the manual's reference sections from the code: `python -m tests.references`."""

import re

import click

from slipmark.cli import COMMANDS, cli
from slipmark.config.variables import SETTINGS
from slipmark.mcp_server import resources
from slipmark.mcp_server.catalog import GROUPS
from slipmark.workflows.service.ledger_api import OPERATIONS
from tests.needs import ROOT

PAGES = [ROOT / "docs" / f"{name}.md" for name in ("cli", "settings", "tools")]
SECTION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def text(prose):
    """Return prose on one line, with Markdown's special characters escaped outside code."""
    pieces = re.split(r"(`[^`]*`)", " ".join(prose.split()))
    pieces[::2] = [re.sub(r"[*<]", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def table(headings, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (headings, *rows)]
    head, *body = [f"| {line} |" for line in lines]
    return [head, "|---" * len(headings) + "|", *body]


def leaves(command, name=""):
    """Yield the commands that can be run, each with its full name."""
    if not isinstance(command, click.Group):
        yield name, command
        return
    context = click.Context(command)
    for child in command.list_commands(context):
        yield from leaves(command.get_command(context, child), f"{name} {child}".strip())


def describe(name, command, described):
    """Yield a command's lines. An option that `described` already has is only named."""
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    summary = text(command.help.partition("\b")[0])
    yield from ("", f"**`{' '.join([name, *arguments])}`**: {summary}")
    shared = {}
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden or "--json" in option.opts:
            continue
        flag = option.get_help_record(click.Context(command))[0].replace("INTEGER RANGE", "N")
        extra = option.get_help_extra(click.Context(command))
        meaning = option.help or ""
        meaning += " Required." if "required" in extra else ""
        meaning += f" Default: {extra['default']}." if "default" in extra else ""
        first = described.setdefault((flag, meaning), name)
        if first == name:
            yield f"- `{flag}`: {text(meaning)}"
        else:
            shared.setdefault(first, []).append(f"`{option.opts[-1]}`")
    for first, flags in shared.items():
        yield f"- As for `{first}`: {', '.join(flags)}."


def commands():
    described = {}
    for task, names in COMMANDS.items():
        yield from ("", f"### {task}")
        for name in names:
            for path, command in leaves(cli.get_command(click.Context(cli), name), name):
                yield from describe(path, command, described)


def settings():
    rows = [(f"`{name}`", text(each.description), each.default) for name, each in SETTINGS.items()]
    return table(("Name", "Meaning", "Default"), rows)


def tools():
    for group, members in GROUPS.items():
        yield from ("", f"### `{group}`", "")
        for tool in members:
            schema = tool.listing().input_schema
            required = schema.get("required", ())
            names = [name + "?" * (name not in required) for name in schema["properties"]]
            yield f"- **`{tool.name}({', '.join(names)})`**: {text(tool.description)}"


def uris():
    listed = [(each.uri, each.description) for each in resources.RESOURCES]
    listed += [(each.uri_template, each.description) for each in resources.TEMPLATES]
    return [f"- `{uri}`: {text(description.partition(' Past ')[0])}" for uri, description in listed]


def routes():
    return [
        f"- `{each.method} /api{each.path}`: {text(each.description)}"
        for each in OPERATIONS.values()
    ]


SECTIONS = {each.__name__: each for each in (commands, settings, tools, uris, routes)}


def generated(page):
    """Return a page with its generated sections brought up to date."""

    def fill(found):
        body = "\n".join(SECTIONS[found[2]]()).strip()
        return f"{found[1]}\n{body}\n\n{found[3]}"

    return SECTION.sub(fill, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(generated(page))
