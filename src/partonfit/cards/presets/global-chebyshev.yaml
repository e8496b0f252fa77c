# MSHT20's form on the global data. It needs `partonfit theory fetch 40000000`.
extends: global
description: NNLO global Hessian fit of the MSHT20 form, with flat directions fixed
integrability: []
model:
  kind: chebyshev
  # With all 61 parameters free, these lie along flat directions.
  fixed:
    - "[ud]v_delta"  # Six polynomials can imitate a change of either power,
    - "[ud]v_eta"
    - sea_eta
    - g_eta
    - sea_norm       # or of the norm.
    - gm_delta       # The gluon's two terms can cancel.
    - gm_eta
    - sp_eta         # Few data see the shapes of s, d̄/ū and charm.
    - "sp_a[2-6]"
    - sm_eta
    - rho_norm
    - rho_eta
    - "rho_a[56]"
    - cp_delta
    - "cp_a?"
  values: {uv_eta: 4, dv_eta: 4, sea_norm: 4, sea_eta: 10, sea_a1: -1, sea_a2: 0.35, g_eta: 10,
           gm_norm: 0, gm_delta: -0.2, sp_eta: 8, rho_norm: 1}
method: {kind: hessian, tolerance: dynamic}
