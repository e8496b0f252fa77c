"""Which observable each dataset of `nnpdf-data` is."""

from dataclasses import dataclass

from partonfit.qcd.dis.observable import Observable


@dataclass(frozen=True)
class Parton:
    """xf at each point's scale, by its name in `qcd.flavours.PARTONS`."""

    name: str


@dataclass(frozen=True)
class Initial:
    """xf at Q0, by its name in `qcd.flavours.EVOLUTION`."""

    name: str


Operand = Observable | Parton | Initial

_PROTON, _DEUTERON = Observable(), Observable(target="deuteron")
_PARTONS = {
    **{f"X{quark.upper()}Q": quark for quark in "udsc"},
    **{f"X{quark.upper()}B": f"{quark}bar" for quark in "udsc"},
    "XGL": "g",
}
_POSITIVITY = {
    "F2U": Observable(current="photon", flavour="up", tmc=False),
    "F2D": Observable(current="photon", flavour="down", tmc=False),
    "F2S": Observable(current="photon", flavour="strange", tmc=False),
    "F2C": Observable(current="photon", flavour="charm", tmc=False),
    "FLL": Observable(kind="FL", current="photon", flavour="light", tmc=False),
}

_SINGLE: dict[str, Operand] = {
    **{
        f"{name}_NC_NOTFIXED_{target}_EM-{form}": observable
        for name, form in (
            *(("SLAC", "F2"), ("BCDMS", "F2")),
            *(("BCDMS", "F2-HEPDATA"), ("NMC", "F2-HEPDATA")),
        )
        for target, observable in (("P", _PROTON), ("D", _DEUTERON))
    },
    "NMC_NC_NOTFIXED_P_EM-SIGMARED": Observable(kind="reduced"),
    "HERA_NC_318GEV_EM-SIGMARED": Observable(kind="reduced"),
    **{
        f"HERA_NC_{energy}GEV_EP-SIGMARED": Observable(kind="reduced", beam="positron")
        for energy in (225, 251, 300, 318)
    },
    "HERA_CC_318GEV_EM-SIGMARED": Observable(kind="reduced", current="CC"),
    "HERA_CC_318GEV_EP-SIGMARED": Observable(kind="reduced", current="CC", beam="positron"),
    **{
        f"HERA_NC_318GEV_EAVG_{flavour.upper()}-SIGMARED": Observable(
            kind="reduced", beam="averaged", flavour=flavour
        )
        for flavour in ("charm", "bottom")
    },
    **{
        f"{name}_{label}-SIGMARED": Observable(
            kind=kind, current="CC", beam=beam, target=target, flavour=flavour
        )
        for name, kind, target, flavour in (
            ("CHORUS_CC_NOTFIXED_PB", "neutrino", "lead", "total"),
            ("NUTEV_CC_NOTFIXED_FE", "dimuon", "iron", "charm"),
        )
        for label, beam in (("NU", "neutrino"), ("NB", "antineutrino"))
    },
    "EMC_NC_250GEV_EM-F2C": Observable(target="iron", flavour="charm"),
    **{f"NNPDF_POS_2P24GEV_{name}": observable for name, observable in _POSITIVITY.items()},
    "NNPDF_POS_2P24GEV_F2C-17PTS": _POSITIVITY["F2C"],
    "NNPDF_POS_2P24GEV_FLL-19PTS": _POSITIVITY["FLL"],
    **{
        f"NNPDF_POS_2P24GEV_F2C-{label}{size}": Observable(
            current="CC", beam=beam, flavour="charm", tmc=False
        )
        for label, beam in (("CCE", "electron"), ("CCP", "positron"))
        for size in ("", "-17PTS")
    },
    **{
        f"NNPDF_POS_{scale}GEV_{label}": Parton(name)
        for scale, absent in (("2P24", ["XCB"]), ("3P16", ["XCQ", "XCB"]), ("100", []))
        for label, name in _PARTONS.items()
        if label not in absent
    },
    **{f"NNPDF_INTEG_3GEV_X{name}": Initial(name) for name in ("T3", "T8", "V", "V3", "V8")},
}

OPERANDS: dict[str, tuple[Operand, ...]] = {
    "NMC_NC_NOTFIXED_EM-F2": (_DEUTERON, _PROTON),
    **{name: (operand,) for name, operand in _SINGLE.items()},
}
"""The operands of each dataset. Two of them form a ratio."""
