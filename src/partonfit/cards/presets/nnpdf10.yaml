# After NNPDF1.0 (arXiv:0808.1231), on today's versions of its data. It needs no download.
extends: dis
description: NLO fit to inclusive DIS data with five networks and a genetic algorithm, as in 2008
remove:
  - NUTEV_CC_NOTFIXED_FE_NU-SIGMARED
  - NUTEV_CC_NOTFIXED_FE_NB-SIGMARED
  - HERA_NC_318GEV_EAVG_CHARM-SIGMARED
  - HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED
cuts: {q2min: 2}
theory:
  order: NLO
  scheme: massless
  alphas: 0.119
  charm: perturbative
  q0: 1.4142135623730951
  mc: 1.4142135623730951
  mb: 4.3
  mt: 175
sampling: {faithful: false}
positivity: []
integrability: []
model: {kind: nnpdf10}
method:
  optimizer: {name: genetic}
  epochs: 30000
  patience: 0.05
  split: points
  fraction: 0.5
  vetoes: {integrability: null}  # T8 follows the singlet at small x.
