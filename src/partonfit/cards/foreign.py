"""Files that are given as a card by mistake: what each is, and what to do with it."""

import re
from collections.abc import Collection
from pathlib import Path

from partonfit.data.foreign import refuse_foreign, unconverted_grid
from partonfit.errors import PartonfitError

_AS_DATA = "name it as a dataset's `path` in a card (docs/data.md)."
_LHAPDF = (
    "an LHAPDF set, or a file of one. Give the set's folder to --pdf, or to `partonfit pdf show`, "
    "and a card or a preset here."
)
_HEPDATA = f"a HEPData file. To use its data, {_AS_DATA}"
_KEYS = {
    (
        "a Colibri runcard, which partonfit cannot run as it stands. Write a card with the same "
        "data, model and method; docs/colibri.md gives the counterpart of each key."
    ): {
        *("prior_settings", "ns_settings", "ultranest_settings", "blackjax_settings"),
        *("analytic_settings", "hessian_settings", "optimizer_settings", "flavour_mapping"),
        *("mc_initialiser_settings", "closure_test_level", "closure_test_pdf", "use_fit_t0"),
        *("positivity_penalty_settings", "flavour_indices"),
    },
    "a validphys runcard. For a report, use `partonfit compare`.": {"template_text", "template"},
    _HEPDATA: {"independent_variables", "dependent_variables", "data_file", "data_tables"}
    | {"qualifiers", "additional_resources"},
    _LHAPDF: {"SetDesc", "NumMembers", "PdfType", "Format"},
    f"the metadata of a commondata set. Take the folder that holds it, and {_AS_DATA}": {
        "implemented_observables"
    },
    (
        "an NNPDF theory card. In a card, give `theory: {id: ...}`, or the folder of its tables "
        "as `theory: {path: ...}`."
    ): {"PTO", "FNS"},
}
"""Top-level keys that each kind of YAML file has, and that no card or n3fit runcard has."""


def _not_a_card(origin: object, what: str) -> PartonfitError:
    return PartonfitError(f"{origin} is not a card, but {what}")


def refuse_by_keys(origin: object, keys: Collection[object]) -> None:
    """Refuse a mapping whose keys show that it belongs to another program."""
    for what, telling in _KEYS.items():
        if telling.intersection(keys):
            raise _not_a_card(origin, what)


def refuse_folder(path: Path) -> None:
    """Say what a folder without a card is, if that can be told."""
    if (path / f"{path.name}.info").is_file():
        raise _not_a_card(path, _LHAPDF)
    if (path / "submission.yaml").is_file():
        raise _not_a_card(path, _HEPDATA)


def refuse_file(path: Path, content: bytes) -> None:
    """Say what a file that did not read as a card is, if that can be told."""
    name = path.name.lower()
    if what := unconverted_grid(path):
        raise _not_a_card(path, what)
    keys = re.findall(rb'(?m)(?:^|")(\w{1,40})"?:', content)
    refuse_by_keys(path, [key.decode() for key in keys])
    try:
        refuse_foreign(path)
    except PartonfitError as error:
        raise PartonfitError(
            f"{error} It is not a card. A card is a YAML file that names its data and grids, as "
            "docs/data.md shows."
        ) from None
    if name.endswith((".csv", ".dat")):
        raise _not_a_card(path, f"a table. If it holds your data, {_AS_DATA}")
