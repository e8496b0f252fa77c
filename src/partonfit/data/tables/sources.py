"""From the uncertainties of a table and the words of a card to the sources of a covariance."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partonfit.data.matrix_root import checked_root
from partonfit.data.roles import Role, parse_role
from partonfit.data.settings import DatasetSpec, MatrixSpec, listed
from partonfit.data.tables.files import read_matrix, reading
from partonfit.data.tables.table import Table, Uncertainty
from partonfit.errors import PartonfitError, suggestion

_ROUNDING = 0.01
"""How far a published correlation may be off. Many are printed with two digits."""
_OTHER_UNITS = 5
"""A covariance whose errors are this many times off those of the table has other units."""
_WORDING = {
    "stat": "statistical",
    "uncorr": "uncorrelated",
    "corr": "correlated within the dataset",
    "skip": "skipped",
}


@dataclass(frozen=True, eq=False)
class Source:
    """Symmetric, absolute shifts of the points."""

    name: str
    shifts: np.ndarray
    """[point, mode]: the modes are independent."""
    kind: str
    """`stat`, `UNCORR`, `CORR`, or the name that datasets share."""
    multiplicative: bool = False


@dataclass(frozen=True, eq=False)
class Sources:
    """All that a table's uncertainties and matrices amount to."""

    sources: list[Source]
    displacement: np.ndarray
    """[point]: what asymmetric uncertainties add to the values."""
    reading: list[tuple[str, str]]
    """Each label, and what was made of it."""
    open_labels: list[str]
    """The uncertainties of which neither the file nor the card says how they are correlated."""


def _matching(pattern: str, uncertainties: Sequence[Uncertainty], key: str) -> list[int]:
    """Return the positions of the labels that a card's key names. `*` stands for any text."""
    first, *rest = " ".join(pattern.split()).split("*")
    # Atomic groups keep a pattern with many stars from taking exponential time.
    inner = "".join(f"(?>.*?{re.escape(part)})" for part in rest[:-1])
    words = re.escape(first) + inner + "".join(f".*{re.escape(part)}" for part in rest[-1:])
    found = [
        i
        for i, u in enumerate(uncertainties)
        if any(re.fullmatch(words, text, re.I) for text in (u.label, u.name or u.label))
    ]
    if not found:
        labels = [u.label for u in uncertainties]
        hint = (
            suggestion(pattern, labels) or f" It has {', '.join(map(repr, labels[:20])) or 'none'}."
        )
        raise PartonfitError(
            f"`{key}` names {pattern!r}, which is none of its uncertainties.{hint}"
        )
    return found


def _card_roles(spec: DatasetSpec, uncertainties: Sequence[Uncertainty]) -> dict[int, Role]:
    """Return the role of each position that `errors` names. The most specific key decides."""
    roles: dict[int, Role] = {}
    for pattern, text in sorted(spec.errors, key=lambda e: ("*" not in e[0], len(e[0]))):
        role, found = parse_role(text), _matching(pattern, uncertainties, "errors")
        if role.shared_as and len(found) > 1:
            raise PartonfitError(
                f"{pattern!r} names {len(found)} uncertainties, which cannot all be "
                f"{role.shared_as}. Write `shared` alone to share each under its own label."
            )
        roles |= dict.fromkeys(found, role)
    return roles


def _symmetrised(u: Uncertainty, role: Role, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """Return shifts[point, mode], and the displacement [point] of the values."""
    up, down = u.up, u.down
    if not u.is_asymmetric:
        return up[:, None], np.zeros_like(up)
    if role.signed is False or (role.signed is None and role.kind in ("stat", "uncorr")):
        down = np.where(up * down > 0, -down, down)
    elif role.signed is None and (up >= 0).all() and (down >= 0).all() and (up * down).any():
        raise PartonfitError(
            f"both variations of {u.label!r} are positive at every point. In `errors`, add the "
            "word `unsigned` if the downward one lacks its minus sign, or else `signed`."
        )
    half, centre = (up - down) / 2, (up + down) / 2
    sign = np.where(half == 0, np.sign(up), np.sign(half))
    shifts = {
        "average": [half],
        "largest": [sign * np.maximum(abs(up), abs(down))],
        "shifted": [sign * np.sqrt(half**2 + 2 * centre**2)],
        "separate": [up / np.sqrt(2), down / np.sqrt(2)],
    }[rule]
    return np.column_stack(shifts), centre * (rule == "shifted")


def _described(u: Uncertainty, role: Role, source: Source, rule: str) -> str:
    words = [_WORDING.get(role.kind) or f"shared as {source.kind}"]
    if role.kind != "skip":
        words += ["in percent"] * u.percent
        words += ["multiplicative" if source.multiplicative else "additive"]
        words += [f"asymmetric ({rule})"] * u.is_asymmetric
    return ", ".join(words)


def _source(u: Uncertainty, role: Role, spec: DatasetSpec) -> tuple[Source, np.ndarray]:
    scales = role.multiplicative
    if scales is None and u.role and role.kind != "stat":
        scales = u.role.multiplicative
    if scales is None:  # Only in a projection must a statistical error follow the values.
        scales = u.percent and (role.kind != "stat" or spec.projection is not None)
    name = u.name or u.label
    kinds = {"stat": "UNCORR" if scales else "stat", "uncorr": "UNCORR", "corr": "CORR"}
    shifts, displacement = _symmetrised(u, role, spec.asymmetric or "average")
    return Source(name, shifts, kinds.get(role.kind, role.shared_as or name), scales), displacement


def _matrices(spec: DatasetSpec) -> Iterator[tuple[str, MatrixSpec]]:
    for key in ("covariance", "correlation"):
        yield from ((key, matrix) for matrix in listed(getattr(spec, key)))


def _matrix_source(
    key: str, matrix: MatrixSpec, path: Path, tables: Sequence[Table], held: Sequence[Source]
) -> tuple[Source, str]:
    """Return the modes of a matrix that stands for the `held` uncertainties, and a description."""
    with reading(path):
        entries = read_matrix(matrix, path, tables, correlation=key == "correlation")
        points = [f"point {i}" for i in range(len(entries))]
        root = checked_root(entries * (matrix.scale or 1), points, _ROUNDING)
        sizes = np.sqrt(sum(((s.shifts**2).sum(axis=1) for s in held), np.zeros(len(root))))
        words = f"a {key} matrix of rank {root.shape[1]} for {len(root)} points"
        if key == "correlation":
            scales = all(s.multiplicative for s in held)
            return Source(key, sizes[:, None] * root, "CORR", scales), words
        if (
            len(root) > 1
            and np.allclose(np.diag(entries), 1, rtol=0.01)
            and not np.allclose(sizes, 1, rtol=0.1)
        ):
            raise PartonfitError("its diagonal is 1. Give it as `correlation`, not `covariance`.")
        if sizes.any():
            ratios = np.linalg.norm(root, axis=1)[sizes > 0] / sizes[sizes > 0]
            if not 1 / _OTHER_UNITS < np.median(ratios) < _OTHER_UNITS:
                raise PartonfitError(
                    f"the errors of its covariance are {np.median(ratios):.2g} times those that it "
                    "stands for. Name the matrix of these data or, for other units, its `scale`."
                )
            words += (
                f", whose errors are {ratios.min():.2f} to {ratios.max():.2f} times the table's"
            )
        return Source(key, root, "CORR"), words


def sources_of(spec: DatasetSpec, tables: Sequence[Table], whole: Table) -> Sources:
    """Apply a dataset's keys to the uncertainties of its `tables`, which make up the `whole`."""
    assert spec.path is not None
    uncertainties, rule = whole.uncertainties, spec.asymmetric or "average"
    holder: dict[int, int] = {}
    with reading(spec.path):
        roles = _card_roles(spec, uncertainties)
        for number, (key, matrix) in enumerate(_matrices(spec)):
            if matrix.of is None and (uncertainties or key == "correlation"):
                labels = json.dumps([u.label for u in uncertainties[:8]], ensure_ascii=False)
                raise PartonfitError(
                    f"say which of its uncertainties the {key} stands for, as in `of: {labels}`."
                    + " `of: []` adds it to them all." * (key == "covariance")
                )
            for i in {i for p in listed(matrix.of) for i in _matching(p, uncertainties, "of")}:
                if i in holder or any(
                    p.lower() == uncertainties[i].label.lower() for p, _ in spec.errors
                ):
                    raise PartonfitError(f"the card names {uncertainties[i].label!r} twice.")
                holder[i] = number

        found = Sources([], np.zeros(len(whole.values)), [], [])
        held: dict[int, list[Source]] = {number: [] for number, _ in enumerate(_matrices(spec))}
        for i, u in enumerate(uncertainties):
            role = roles.get(i, u.role)
            if i in holder:
                kind = "stat" if u.role and u.role.kind == "stat" else "uncorr"
                source, displacement = _source(u, Role(kind), spec)
                held[holder[i]].append(source)
                words = f"replaced by the {list(_matrices(spec))[holder[i]][0]} matrix"
            elif role is None:
                found.open_labels.append(u.label)
                found.reading.append((u.label, "an uncertainty whose correlation is not stated"))
                continue
            elif role.kind == "skip":
                displacement, words = np.zeros(1), _WORDING["skip"]
            else:
                source, displacement = _source(u, role, spec)
                found.sources.append(source)
                words = _described(u, role, source, rule)
            found.displacement[:] += displacement
            found.reading.append((u.label, words))
    for number, (key, matrix) in enumerate(_matrices(spec)):
        path = matrix.path or spec.path
        source, words = _matrix_source(key, matrix, path, tables, held[number])
        found.sources.append(replace(source, name=f"{key} {number + 1}"))
        label = ", ".join(
            f"table {t}" if isinstance(t, int) else str(t) for t in listed(matrix.table)
        )
        found.reading.append((label or path.name, words))
    return found


def question(labels: Sequence[str]) -> str:
    """Ask how the uncertainties with these labels are correlated."""
    keys = [label if len(label) <= 30 else label[:27] + "*" for label in labels[:6]]
    example = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: ..." for key in keys)
    more = f" and {len(labels) - len(keys)} more" * (len(labels) > len(keys))
    return (
        f"it does not say how the uncertainties {', '.join(map(repr, keys))}{more} are correlated. "
        f"Look that up in the paper, and give the dataset `errors: {{{example}}}`, each one of "
        "uncorr, corr, shared NAME and skip. In a label, * stands for any text. If the experiment "
        "published a matrix, name it as `covariance` or `correlation`."
    )
