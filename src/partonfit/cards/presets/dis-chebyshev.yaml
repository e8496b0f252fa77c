# MSHT20's form, with the 19 parameters that the DIS data constrain. It suits every method.
extends: dis
description: NNLO fit to DIS data, with 19 free parameters of the MSHT20 form
integrability: []
model:
  kind: chebyshev
  free: [uv_eta, "[ud]v_a[12]", sea_norm, sea_delta, "sea_a[12]", g_delta, g_eta, gm_norm,
         sp_norm, sp_eta, sm_norm, rho_norm, rho_eta, cp_norm, cp_eta]
  values: {dv_eta: 6, sea_eta: 10, gm_norm: 0, gm_delta: -0.2, g_delta: 0}
  priors:
    uv_eta: [2, 7]
    uv_a1: [-1.5, 1]
    uv_a2: [-1, 1]
    dv_a1: [-1.5, 1]
    dv_a2: [-1, 1]
    sea_norm: [0, 10]
    sea_delta: [-0.4, 0.2]
    sea_a1: [-1.5, 1]
    sea_a2: [-1, 1]
    g_delta: [-0.5, 0.5]
    g_eta: [1, 15]
    gm_norm: [-3, 3]
    sp_norm: [0, 1]
    sp_eta: [2, 15]
    sm_norm: [-0.3, 0.3]
    rho_norm: [0.3, 3]
    rho_eta: [-10, 10]
    cp_norm: [-0.2, 0.2]
    cp_eta: [0.1, 10]
method: {kind: hessian}
