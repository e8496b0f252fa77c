"""The standard candles: total W and Z cross sections at the LHC, without cuts on the leptons."""

from partonfit.qcd.drell_yan.observable import DrellYan, LeptonCuts

SQRTS = 13600.0
Z_WINDOW = (66.0, 116.0)
CANDLES = (
    DrellYan(boson="W+", sqrts=SQRTS),
    DrellYan(boson="W-", sqrts=SQRTS),
    DrellYan(boson="Z", sqrts=SQRTS, cuts=LeptonCuts(mass=Z_WINDOW)),
)
