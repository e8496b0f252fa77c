# The DIS and inclusive Drell-Yan data of NNPDF4.0, with the built-in theory. It needs no download.
# E906 is left out, as its acceptance is not in nnpdf-data.
extends: dis
description: Fit to DIS data at NNLO and Drell-Yan data at NLO, with the NNPDF4.0 methodology
add:
  - {dataset: DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO, variant: legacy}
  - {dataset: DYE866_Z0_800GEV_PXSEC, variant: legacy}
  - {dataset: DYE605_Z0_38P8GEV_DW_PXSEC, variant: legacy}
  - {dataset: CDF_Z0_1P96TEV_ZRAP, variant: legacy}
  - {dataset: D0_Z0_1P96TEV_ZRAP, variant: legacy}
  - {dataset: D0_WPWM_1P96TEV_ASY, variant: legacy}
  - {dataset: ATLAS_WPWM_7TEV_36PB_ETA, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_36PB_ETA, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_49FB_HIMASS, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_LOMASS_M, variant: legacy}
  - {dataset: ATLAS_WPWM_7TEV_46FB_CC-ETA, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_46FB_CC-Y, variant: legacy}
  - {dataset: ATLAS_Z0_7TEV_46FB_CF-Y, variant: legacy}
  - {dataset: ATLAS_Z0_8TEV_HIMASS_M-Y, variant: legacy}
  - {dataset: ATLAS_Z0_8TEV_LOWMASS_M-Y, variant: legacy}
  - {dataset: ATLAS_Z0_13TEV_TOT, variant: legacy, cfac: [NRM]}
  - {dataset: ATLAS_WPWM_13TEV_TOT, variant: legacy, cfac: [NRM]}
  - CMS_WPWM_7TEV_ELECTRON_ASY
  - {dataset: CMS_WPWM_7TEV_MUON_ASY, variant: legacy}
  - CMS_Z0_7TEV_DIMUON_2D
  - {dataset: CMS_WPWM_8TEV_MUON_Y, variant: legacy}
  - LHCB_Z0_7TEV_DIELECTRON_Y
  - LHCB_Z0_8TEV_DIELECTRON_Y
  - {dataset: LHCB_WPWM_7TEV_MUON_Y, cfac: [NRM]}
  - {dataset: LHCB_Z0_7TEV_MUON_Y, cfac: [NRM]}
  - {dataset: LHCB_WPWM_8TEV_MUON_Y, cfac: [NRM]}
  - {dataset: LHCB_Z0_8TEV_MUON_Y, cfac: [NRM]}
  - LHCB_Z0_13TEV_DIMUON-Y
  - LHCB_Z0_13TEV_DIELECTRON-Y
positivity:
  - {dataset: NNPDF_POS_2P24GEV_F2U, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_F2D, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_F2S, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_FLL, maxlambda: 1e6, cut: x > 5.0e-7}
  - {dataset: NNPDF_POS_2P24GEV_DYU, maxlambda: 1e10}
  - {dataset: NNPDF_POS_2P24GEV_DYD, maxlambda: 1e10}
  - {dataset: NNPDF_POS_2P24GEV_DYS, maxlambda: 1e10}
  - {dataset: NNPDF_POS_2P24GEV_F2C, maxlambda: 1e6, cut: x < 0.74}
  - {dataset: NNPDF_POS_2P24GEV_XUQ, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XUB, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XDQ, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XDB, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XSQ, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XSB, maxlambda: 1e6, cut: x > 0.1}
  - {dataset: NNPDF_POS_2P24GEV_XGL, maxlambda: 1e6, cut: x > 0.1}
