"""`partonfit pdf`."""

from pathlib import Path
from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import show_table
from partonfit.cli.options import Card, Csv, Force, Mirror, Overrides, Overwrite

app = typer.Typer(
    help="Inspect, fetch, convert, combine, profile and reweight PDF sets.", no_args_is_help=True
)

Set = Annotated[
    str,
    typer.Argument(metavar="SET", help="An LHAPDF set's name or folder, a run or an n3fit folder."),
]
Out = Annotated[
    Path, typer.Option("--out", "-o", metavar="DIR", help="The new set's folder, and so its name.")
]
Size = Annotated[int, typer.Option("-n", help="Number of members, beside member 0.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
Authors = Annotated[str | None, typer.Option(help="The new set's authors.")]
SetIndex = Annotated[
    int | None, typer.Option(min=1, help="The new set's LHAPDF number, which MadGraph needs.")
]
Tolerance = Annotated[
    float | None,
    typer.Option(metavar="T", help="The Hessian set's one-sigma error is Δχ² = T²."),
]


@app.command()
def show(
    pdf: Set,
    q: Annotated[float | None, typer.Option(help="The scale in GeV; by default 100.")] = None,
    x: Annotated[list[float] | None, typer.Option(help="A value of x. May be repeated.")] = None,
) -> None:
    """Describe a set, and give xf with its one-sigma error."""
    ensemble = partonfit.open_set(pdf)
    usual = [point for point in (1e-4, 1e-3, 1e-2, 0.1, 0.3) if point >= ensemble.x_min]
    points, q = x or [*usual, 0.6], ensemble.high_q if q is None else q
    rows = []
    for flavour in ("g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "b"):
        values = ensemble.xf(points, q, flavour)
        pairs = zip(ensemble.central(values), ensemble.error(values), strict=True)
        rows.append((flavour, *(f"{value:.4g} ± {error:.2g}" for value, error in pairs)))
    for key, text in ensemble.facts.items():
        print(f"{key + ':':13}{text}")
    print(f"\nxf at Q = {q:g} GeV")
    if not ensemble.covers(points, q).all():
        print("Outside the set's range, these values are LHAPDF's extrapolation, not the fit's.")
    show_table(("x", *(f"{point:g}" for point in points)), rows)


@app.command()
def check(pdf: Set) -> None:
    """Check a set's format, sum rules, thresholds and αs. The exit status is 1 if one fails."""
    findings = partonfit.check_set(pdf)
    rows = [(f.check, "ok" if f.passed else "FAILED", f.detail) for f in findings]
    show_table(("check", "result", "detail"), rows)
    raise typer.Exit(0 if all(finding.passed for finding in findings) else 1)


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="The set's name.")],
    url: Mirror = None,
    force: Force = False,
) -> None:
    """Download a set, to a folder where its name is then found."""
    print(partonfit.fetch_set(name, url=url, force=force))


@app.command()
def hessian(
    pdf: Set,
    out: Out,
    n: Size = 50,
    alphas: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="SET SET", help="Add these fits, at lower and higher αs, as members."),
    ] = None,
    alphas_step: Annotated[
        float | None,
        typer.Option(help="For a fitted αs: hold it, and add two members this far from it."),
    ] = None,
    authors: Authors = None,
    set_index: SetIndex = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a set to its leading symmetric eigenvectors."""
    new = partonfit.to_hessian(pdf, n, alphas=alphas or (), alphas_step=alphas_step)
    print(partonfit.write_set(new, out, overwrite=overwrite, authors=authors, set_index=set_index))


@app.command()
def replicas(
    pdf: Set,
    out: Out,
    n: Size = 100,
    seed: Seed = 1,
    tolerance: Tolerance = None,
    authors: Authors = None,
    set_index: SetIndex = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a Hessian set to replicas."""
    new = partonfit.to_replicas(pdf, n, seed=seed, tolerance=tolerance)
    print(partonfit.write_set(new, out, overwrite=overwrite, authors=authors, set_index=set_index))


@app.command()
def compress(
    pdf: Set,
    out: Out,
    n: Size = 100,
    seed: Seed = 1,
    authors: Authors = None,
    set_index: SetIndex = None,
    overwrite: Overwrite = False,
) -> None:
    """Choose fewer replicas that keep the means, errors and correlations."""
    new = partonfit.compress(pdf, n, seed=seed)
    print(partonfit.write_set(new, out, overwrite=overwrite, authors=authors, set_index=set_index))


@app.command()
def combine(
    sets: Annotated[list[str], typer.Argument(metavar="SET...", help="Sets or runs of any kind.")],
    out: Out,
    n: Annotated[
        int | None, typer.Option("-n", help="Replicas of each set; else all, up to 300.")
    ] = None,
    seed: Seed = 1,
    authors: Authors = None,
    set_index: SetIndex = None,
    overwrite: Overwrite = False,
) -> None:
    """Merge equally many replicas of several sets, as PDF4LHC does."""
    new = partonfit.combine(sets, n, seed=seed)
    print(partonfit.write_set(new, out, overwrite=overwrite, authors=authors, set_index=set_index))


@app.command()
def luminosity(
    pdf: Set,
    sqrts: Annotated[float, typer.Option(help="The collider's energy in GeV.")] = 13600,
    mass: Annotated[list[float] | None, typer.Option(help="In GeV. May be repeated.")] = None,
    out: Csv = None,
) -> None:
    """Give the parton luminosities of two protons, in GeV⁻², with their one-sigma errors."""
    from partonfit.support.csvfile import rows_of, write_csv  # --help must not import NumPy.

    table = partonfit.luminosity(pdf, sqrts, mass or None)
    if out:
        write_csv(out, list(table), rows_of(table))
    else:
        show_table(list(table), rows_of(table))


@app.command()
def profile(
    pdf: Set,
    card: Card,
    out: Out,
    overrides: Overrides = None,
    tolerance: Tolerance = None,
    authors: Authors = None,
    set_index: SetIndex = None,
    overwrite: Overwrite = False,
) -> None:
    """Shift and narrow a set's eigenvectors by a card's new data."""
    result = partonfit.profile(pdf, card, overrides=overrides or (), tolerance=tolerance)
    folder = partonfit.write_set(
        result.ensemble, out, overwrite=overwrite, authors=authors, set_index=set_index
    )
    before, after = result.chi2_before / result.ndata, result.chi2_after / result.ndata
    print(f"t0 χ²/N on {result.ndata} points: {before:.3f} before, {after:.3f} after")
    print(f"χ² of the old data: up by {result.old_chi2_increase:.3g}")
    print(f"Tolerance: T = {result.tolerance:.3g}")
    print(f"Set: {folder}")


@app.command()
def validphys(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The fit's folder.")],
    theory: Annotated[
        int | None, typer.Option(metavar="ID", help="NNPDF's number for the run's theory.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a run as a fit folder that validphys opens."""
    print(partonfit.to_validphys(run, out, theory=theory, overwrite=overwrite))


@app.command()
def reweight(
    pdf: Set,
    card: Card,
    out: Out,
    n: Annotated[
        int | None, typer.Option("-n", help="Number of members; else the effective number.")
    ] = None,
    overrides: Overrides = None,
    tolerance: Tolerance = None,
    authors: Authors = None,
    set_index: SetIndex = None,
    overwrite: Overwrite = False,
) -> None:
    """Weight replicas by a card's new data, and write them unweighted."""
    result = partonfit.reweight(pdf, card, overrides=overrides or (), tolerance=tolerance)
    folder = result.write(out, n, overwrite=overwrite, authors=authors, set_index=set_index)
    before, after = result.chi2.mean() / result.ndata, result.weights @ result.chi2 / result.ndata
    print(f"Mean t0 χ²/N on {result.ndata} points: {before:.3f} before, {after:.3f} after")
    print(f"Tolerance: T = {result.tolerance:.3g}")
    print(f"Effective replicas: {result.effective_replicas:.1f} of {len(result.weights)}")
    print(f"Set: {folder}")
