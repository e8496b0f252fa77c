# The `dis` preset with massless quarks, and so without the data on heavy quarks.
extends: dis
description: NNLO fit to inclusive DIS data with massless quarks, with the NNPDF4.0 methodology
theory: {scheme: massless}
remove:
  - NUTEV_CC_NOTFIXED_FE_NU-SIGMARED
  - NUTEV_CC_NOTFIXED_FE_NB-SIGMARED
  - HERA_NC_318GEV_EAVG_CHARM-SIGMARED
  - HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED
