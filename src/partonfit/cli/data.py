"""`partonfit data`."""

from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import show_table
from partonfit.cli.options import Overrides

_HEADING, _MEANING = 40, 160

app = typer.Typer(help="The measurements that a card can name.", no_args_is_help=True)


@app.command("list")
def list_datasets(
    words: Annotated[str, typer.Argument(help="Keep names or processes that contain this.")] = "",
) -> None:
    """List the datasets."""
    entries = [e for e in partonfit.catalogue() if words.upper() in f"{e.name} {e.process}".upper()]
    rows = [(e.name, e.process, e.size, ", ".join(e.variants)) for e in entries]
    show_table(("dataset", "process", "points", "variants"), rows)


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="A name from `partonfit data list`.")],
    variant: Annotated[str | None, typer.Option(help="One of its variants.")] = None,
) -> None:
    """Describe a dataset, and list its points before cuts."""
    entry = partonfit.describe(name)
    print(f"{entry.name}: {entry.description}")
    print(f"Process: {entry.process}\nPoints: {entry.size}\nSource: {entry.url}")
    print(f"Variants: {', '.join(entry.variants) or 'none'}\n")
    m = partonfit.load_measurement(partonfit.DatasetSpec(dataset=name, variant=variant))
    columns = {"index": m.index, **m.kinematics, "value": m.central, "error": m.total_error}
    show_table(list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


@app.command()
def check(
    source: Annotated[
        str,
        typer.Argument(
            help="A card, a CSV or xFitter table, a HEPData table or record, or commondata."
        ),
    ],
    overrides: Overrides = None,
) -> None:
    """Say how datasets are read and what is wrong with them. A problem gives the exit status 2.

    For a table, --set gives the keys of its dataset, as in --set table=4 --set errors.sys=corr.
    """
    checks = partonfit.check_data(source, overrides or ())
    for each in checks:
        print(f"{each.name}: {each.summary or 'not read'}")
        width = max((min(len(heading), _HEADING) for heading, _ in each.columns), default=0)
        for heading, meaning in each.columns:
            print(f"  {_cut(heading, _HEADING):{width}}  {_cut(meaning, _MEANING)}")
        for label, lines in (("problem", each.problems), ("note", each.notes)):
            for line in lines:
                print(f"  {label}: {line}")
    if failed := [each.name for each in checks if each.problems]:
        raise partonfit.PartonfitError(f"Mend the problems above to use {', '.join(failed)}.")
