"""`demo`."""

import click


@click.command()
@click.option("--ui", is_flag=True, help="Keep the local Slack up, to play it in a browser.")
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port. Default: a free one.")
def demo(ui: bool, port: int | None) -> None:
    """Play a short story against a local Slack. It touches no real ledger or workspace."""
    if port is not None and not ui:
        raise click.UsageError("--port is for the page, so it needs --ui.")
    from slipmark.seed.demo import host, play

    if ui:
        host(port or 0)
    else:
        play()
