"""`tfdefect models`."""

import click


@click.command()
def models() -> None:
    """List the networks, their tasks, sizes and papers."""
    from tfdefect.networks import NETWORKS

    rows = [("Model", "Task", "Sizes", "Paper", "Idea")]
    rows += [(name, each.task, "edge, paper", each.paper, each.idea) for name, each in NETWORKS.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
