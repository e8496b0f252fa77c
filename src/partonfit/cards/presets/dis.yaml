# The deep-inelastic data of NNPDF4.0, with the built-in theory. It needs no download.
extends: null
description: NNLO fit to DIS data in the FONLL scheme, with the NNPDF4.0 methodology
theory: {scheme: fonll}
sampling: {faithful: true}
data:
  - {dataset: NMC_NC_NOTFIXED_EM-F2, variant: legacy_dw}
  - {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy}
  - {dataset: SLAC_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: SLAC_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: BCDMS_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
  - {dataset: BCDMS_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NU-SIGMARED, variant: legacy_dw}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NB-SIGMARED, variant: legacy_dw}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NU-SIGMARED, variant: legacy_dw, cfac: [MAS]}
  - {dataset: NUTEV_CC_NOTFIXED_FE_NB-SIGMARED, variant: legacy_dw, cfac: [MAS]}
  - {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy}
  - {dataset: HERA_CC_318GEV_EP-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_CHARM-SIGMARED, variant: legacy}
  - {dataset: HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED, variant: legacy}
positivity:
  - {dataset: NNPDF_POS_2P24GEV_F2U, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_F2D, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_F2S, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_FLL, maxlambda: 1e6, cut: x > 5.0e-7}
  - {dataset: NNPDF_POS_2P24GEV_F2C, maxlambda: 1e6, cut: x < 0.74}
  - {dataset: NNPDF_POS_2P24GEV_XUQ, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XUB, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XDQ, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XDB, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XSQ, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XSB, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XGL, maxlambda: 1e6, cut: x > 0.1}
integrability:
  - {dataset: NNPDF_INTEG_3GEV_XT8, maxlambda: 1e2}
  - {dataset: NNPDF_INTEG_3GEV_XT3, maxlambda: 1e2}
