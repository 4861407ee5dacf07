"""`tfdefect models`."""

import click


@click.command()
def models() -> None:
    """List the networks, their tasks, sizes and papers."""
    from tfdefect.core.terminal import layout
    from tfdefect.models.registry import NETWORKS

    rows = [["Model", "Task", "Sizes", "Paper", "Idea"]]
    rows += [[name, each.task, ", ".join(each.sizes), each.paper, each.idea] for name, each in NETWORKS.items()]
    click.echo(layout(rows))
