"""Models as users write them, and what a model gives in terms of partons."""

import re
from pathlib import Path

import numpy as np

from partonfit.models import build_model
from partonfit.models.base import stack
from partonfit.models.settings import CustomNetworkSettings, CustomSettings
from partonfit.qcd.flavours import PARTONS, TO_PARTONS
from partonfit.qcd.settings import TheorySettings

MANUAL = (Path(__file__).parents[1] / "docs/models.md").read_text("utf-8")
FORM, NETWORK, PENALTY = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)


def users_model(folder, text, name="Powers", charm="fitted", **settings):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(text, "utf-8")
    kind = CustomNetworkSettings if settings.get("network") else CustomSettings
    theory = TheorySettings(charm=charm, q0=1.65 if charm == "fitted" else 1.0)
    return build_model(kind(kind=f"{folder / 'mine.py'}:{name}", **settings), theory, np.zeros(0))


def changed(text, *pairs):
    """Apply the replacements old, new, old, new, ..., each of which must find its text."""
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def partons(model, parameters, x):
    xf = model.tabulate(x)(stack([parameters]))[0]
    return dict(zip(PARTONS, TO_PARTONS @ xf, strict=True))


def moments(model, parameters, xmin):
    """Momentum and the u, d and s numbers, by a fine quadrature in ln x."""
    t, w = np.polynomial.legendre.leggauss(600)
    x, w = np.exp(np.log(xmin) * (t + 1) / 2), -w * np.log(xmin) / 2
    xf = partons(model, parameters, x)
    return [w @ (x * sum(xf.values())), *(w @ (xf[q] - xf[f"{q}bar"]) for q in "uds")]
