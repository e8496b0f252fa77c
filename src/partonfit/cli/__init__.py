"""The command line. Each command is a thin call of a public function."""

import gc
import sys
import warnings

import typer

from partonfit.cli import (
    closure,
    compare,
    data,
    fit,
    hyperopt,
    impact,
    pdf,
    predict,
    stability,
    theory,
)
from partonfit.cli.display import show_progress, warning_printer
from partonfit.cli.options import Version
from partonfit.cli.signals import stopping_promptly
from partonfit.errors import PartonfitError
from partonfit.support import progress
from partonfit.support.machine import collect_rarely

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(fit.fit)
app.command()(fit.merge)
app.command()(predict.predict)
app.command()(predict.chi2)
app.command()(compare.compare)
app.command()(compare.report)
app.command()(impact.impact)
app.command()(impact.sensitivity)
app.command()(closure.closure)
app.command()(hyperopt.hyperopt)
app.command()(stability.distances)
app.command()(stability.iterate)
app.add_typer(data.app, name="data")
app.add_typer(pdf.app, name="pdf")
app.add_typer(theory.app, name="theory")


@app.callback()
def _options(version: Version = False) -> None:
    """Fit the proton's parton distribution functions."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends with one message and the exit status 2."""
    shown = progress.display.set(show_progress)
    try:
        with stopping_promptly(), warnings.catch_warnings():
            warnings.showwarning = warning_printer()
            app(arguments, prog_name="partonfit")
    except (PartonfitError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        progress.display.reset(shown)


def program() -> None:
    """Run `main` as the whole process."""
    collect_rarely()
    try:
        main()
    finally:
        gc.freeze()  # Nothing need be collected on the way out.
