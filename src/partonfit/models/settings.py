"""The `model` block of a card."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, NonNegativeFloat, Tag, field_validator, model_validator

from partonfit.models.bases import BASES, BasisName, SumRules
from partonfit.support.schema import Settings

Activation = Literal["tanh", "sigmoid", "relu", "elu", "leaky_relu", "softplus", "square", "linear"]
Width = Annotated[int, Field(ge=1, le=1000)]
MAX_WEIGHTS = 100_000


def weight_count(hidden: Sequence[int], outputs: int) -> int:
    """Count the weights and biases of a dense network of x and ln x."""
    return sum((a + 1) * b for a, b in pairwise((2, *hidden, outputs)))


class Exponents(Settings):
    """Ranges from which each replica draws the factor x^(1-α) (1-x)^β of one fitted PDF."""

    smallx: tuple[float, float]
    """Range of α."""
    largex: tuple[NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0)
    """Range of β."""
    trainable: bool = False
    """Train both exponents within their ranges."""

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.smallx[0] > self.smallx[1] or self.largex[0] > self.largex[1]:
            raise ValueError("give each range as [low, high]")
        return self


NNPDF40_EXPONENTS = {
    "sng": Exponents(smallx=(1.089, 1.119), largex=(1.475, 3.119)),
    "g": Exponents(smallx=(0.7504, 1.098), largex=(2.814, 5.669)),
    "v": Exponents(smallx=(0.479, 0.7384), largex=(1.549, 3.532)),
    "v3": Exponents(smallx=(0.1073, 0.4397), largex=(1.733, 3.458)),
    "v8": Exponents(smallx=(0.5507, 0.7837), largex=(1.516, 3.356)),
    "t3": Exponents(smallx=(-0.4506, 0.9305), largex=(1.745, 3.424)),
    "t8": Exponents(smallx=(0.5877, 0.8687), largex=(1.522, 3.515)),
    "t15": Exponents(smallx=(1.089, 1.141), largex=(1.492, 3.222)),
}


class NeuralSettings(Settings):
    """One dense network for all PDFs. The defaults are NNPDF4.0's."""

    kind: Literal["neural"] = "neural"
    """The neural network."""
    hidden: tuple[Width, ...] = Field((25, 20), max_length=20)
    """Widths of the hidden layers."""
    activation: Activation | tuple[Activation, ...] = "tanh"
    """Activation of the hidden layers, or a list with one for each."""
    output_activation: Activation = "linear"
    """Activation of the last layer."""
    initializer: Literal["glorot_normal", "glorot_uniform", "random_uniform"] = "glorot_normal"
    """Distribution of the initial weights."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Share of the last hidden layer's nodes dropped in each training step."""
    l1: NonNegativeFloat = 0.0
    """Penalty on the sum of absolute weights."""
    l2: NonNegativeFloat = 0.0
    """Penalty on the sum of squared weights."""
    feature_scaling: int | None = Field(None, ge=3, le=1000)
    """Number of points of the input's cumulative map, which also replaces (1-x)^β by
    subtracting the network's value at x = 1."""
    basis: BasisName = "EVOL"
    """The PDFs that the network's outputs stand for."""
    exponents: dict[str, Exponents] | None = None
    """Preprocessing of each PDF of the basis. Those left out take NNPDF4.0's ranges."""
    sum_rules: SumRules = "ALL"
    """Sum rules to impose: ALL, ALLBUTCSR (no charm number), MSR (momentum), VSR (valence)
    or NONE."""

    def exponents_of(self, name: str) -> Exponents | None:
        """Return the preprocessing of one fitted PDF, if the card or NNPDF4.0 has one."""
        fallback = NNPDF40_EXPONENTS.get({"cp": "t15", "v15": "v"}.get(name, name))
        return (self.exponents or {}).get(name, fallback)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = BASES[self.basis]
        if (count := weight_count(self.hidden, len(names))) > MAX_WEIGHTS:
            raise ValueError(
                f"hidden gives {count:,} weights, and the limit is {MAX_WEIGHTS:,}. Use fewer or "
                "narrower layers"
            )
        if not isinstance(self.activation, str) and len(self.activation) != len(self.hidden):
            raise ValueError(f"give one activation, or one for each of {len(self.hidden)} layers")
        if strangers := sorted(set(self.exponents or {}) - set(names)):
            raise ValueError(f"basis {self.basis} fits {', '.join(names)}, not {strangers}")
        if missing := [name for name in names if self.exponents_of(name) is None]:
            raise ValueError(f"basis {self.basis} needs exponents for {', '.join(missing)}")
        return self


class Powers(Settings):
    """The factor (1-x)^m x^(-n) of one PDF f, not xf."""

    m: NonNegativeFloat
    """Power of 1 - x."""
    n: float = Field(lt=2)
    """Power of 1/x."""


class FivePowers(Settings):
    """The preprocessing of each of the five networks."""

    sng: Powers = Powers(m=3, n=1.2)
    """The singlet Σ."""
    v: Powers = Powers(m=3, n=0.3)
    """The total valence V."""
    t3: Powers = Powers(m=3, n=0.3)
    """The triplet T₃."""
    delta: Powers = Powers(m=3, n=0)
    """The sea asymmetry d̄ - ū."""
    g: Powers = Powers(m=4, n=1.2)
    """The gluon."""


class FiveNetworkSettings(Settings):
    """Five small networks, after NNPDF1.0. It has no charm."""

    kind: Literal["nnpdf10"] = "nnpdf10"
    """The five networks."""
    hidden: tuple[Annotated[int, Field(ge=1, le=20)], ...] = Field((5, 3), max_length=4)
    """Widths of each network's hidden layers."""
    strangeness: NonNegativeFloat = 0.5
    """The ratio (s + s̄)/(ū + d̄)."""
    powers: FivePowers = FivePowers()
    """Preprocessing."""


class FormSettings(Settings):
    """What all fixed forms share."""

    kind: str
    free: tuple[str, ...] = ("*",)
    """The parameters to fit, as names or patterns such as `g_a[12]`."""
    fixed: tuple[str, ...] = ()
    """Exceptions from `free`, as names or patterns."""
    values: dict[str, float] = Field({})
    """For any parameter, the value at which it starts or stays."""
    priors: dict[str, tuple[float, float]] = Field({})
    """For any free parameter, `[low, high]`: its uniform prior, and the minimiser's limits."""

    @field_validator("priors")
    @classmethod
    def _ascending(cls, priors: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        if wrong := [name for name, (low, high) in priors.items() if low >= high]:
            raise ValueError(f"give {', '.join(wrong)} as [low, high]")
        return priors


class ChebyshevSettings(FormSettings):
    """The form of MSHT20: 52 parameters, or 61 if the theory's charm is fitted."""

    kind: Literal["chebyshev"] = "chebyshev"
    """Powers times Chebyshev polynomials."""


class LinearSettings(FormSettings):
    """A PDF set's central value plus its leading principal components."""

    kind: Literal["linear"] = "linear"
    """The linear model."""
    pdf: str
    """The set, or a run folder."""
    components: int = Field(10, ge=1, le=200)
    """Number of components. Their weights w1, w2, ... count the set's standard deviations."""


class CustomSettings(FormSettings):
    """A fixed form of your own. Fitting the card runs its file."""

    kind: str = Field("module:Class", pattern=r"^.+:\w+$")
    """`module:Class`, with the module beside the card or importable, or `path/file.py:Class`."""
    network: Literal[False] = False
    """The class is a fixed form, with named parameters."""


class CustomNetworkSettings(Settings):
    """A network of your own. Fitting the card runs its file."""

    kind: str = Field("module:Network", pattern=r"^.+:\w+$")
    """The class, named as for a fixed form."""
    network: Literal[True] = True
    """Set this to true to say that the class is a network, which is trained by gradient descent."""


def _kind(block: Any) -> str | None:
    """Return the tag of the settings that a `model` block, read or still unread, belongs to."""
    keys = block if isinstance(block, dict) else getattr(block, "__dict__", {})
    if ":" in str(kind := keys.get("kind")):
        return "module:Network" if keys.get("network") else "module:Class"
    return str(kind) if kind else None


ModelSettings = Annotated[
    Annotated[NeuralSettings, Tag("neural")]
    | Annotated[FiveNetworkSettings, Tag("nnpdf10")]
    | Annotated[ChebyshevSettings, Tag("chebyshev")]
    | Annotated[LinearSettings, Tag("linear")]
    | Annotated[CustomSettings, Tag("module:Class")]
    | Annotated[CustomNetworkSettings, Tag("module:Network")],
    Discriminator(_kind),
]
