"""`demo`."""

import click


@click.command()
@click.option(
    "--ui", is_flag=True, help="Keep the local Slack running, so that you can try it in a browser."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The port for the --ui page. Default: a free one."
)
def demo(ui: bool, port: int | None) -> None:
    """Run a short demo against a local Slack. It uses no real ledger or workspace."""
    if port is not None and not ui:
        raise click.UsageError("--port is for the page, so it needs --ui.")
    from slipmark.seed.demo import host, play

    if ui:
        host(port or 0)
    else:
        play()
