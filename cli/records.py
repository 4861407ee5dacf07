"""`tfdefect records`."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import click

VERDICTS = ["pass", "fail", "review", "error"]


def _time(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(f"{text!r} should look like 2025-03-31 or 2025-03-31T06:00.") from error


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--verdict", "verdicts", type=click.Choice(VERDICTS), multiple=True, help="Only these verdicts.")
@click.option("--part-id", metavar="ID", help="Only this part.")
@click.option("--label", metavar="CLASS", help="Only parts in which the inspector or an operator found this.")
@click.option("--inspector", metavar="HASH", help="Only this inspector's verdicts.")
@click.option("--since", metavar="TIME", callback=_time, help="From this time on, such as 2025-03-31T06:00.")
@click.option("--until", metavar="TIME", callback=_time, help="Before this time.")
@click.option("--reviewed/--unreviewed", default=None, help="Only those that an operator has, or has not, reviewed.")
@click.option("--last", type=click.IntRange(1, 2**62), metavar="N", help="Only the newest N.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line per record.")
@click.option("--csv", type=click.Path(dir_okay=False, path_type=Path), help="Write a table with a row per record.")
@click.option("--dataset", type=click.Path(path_type=Path), metavar="OUT", help="Write the reviewed images for train.")
def records(folder: Path, as_json: bool, csv: Path | None, dataset: Path | None, **filters: Any) -> None:
    """List the verdicts that `tfdefect serve` has recorded, oldest first."""
    if as_json and csv:
        raise click.UsageError("Give --json or --csv, not both.")
    if dataset and filters["reviewed"] is False:
        raise click.UsageError("--dataset writes reviewed images, so it cannot go with --unreviewed.")
    from tfdefect.line.records import listing

    if dataset:
        from tfdefect.line.records.dataset import write_reviewed

        click.echo(write_reviewed(folder, dataset, **filters).as_text(), err=as_json)
    if csv:
        click.echo(f"{listing.write_csv(listing.read_records(folder, **filters), csv)} records in {csv}", err=True)
    elif as_json or not dataset:
        tally = Counter[str]()
        for record in listing.read_records(folder, **filters):
            tally[record["verdict"]] += 1
            click.echo(json.dumps(record) if as_json else listing.as_text(record))
        if not as_json:
            click.echo(f"{tally.total()} records: " + ", ".join(f"{tally[each]} {each}" for each in VERDICTS), err=True)
