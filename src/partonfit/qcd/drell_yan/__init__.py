"""Drell-Yan production of lepton pairs through γ*, Z and W, at NLO in QCD."""
