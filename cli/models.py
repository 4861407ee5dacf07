"""`tfdefect models`."""

import click


@click.command()
def models() -> None:
    """List the networks, their tasks, sizes and papers."""
    from tfdefect.networks import NETWORKS
    from tfdefect.terminal import layout

    rows = [["Model", "Task", "Sizes", "Paper", "Idea"]]
    rows += [[name, each.task, "edge, paper", each.paper, each.idea] for name, each in NETWORKS.items()]
    click.echo(layout(rows))
