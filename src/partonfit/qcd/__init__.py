"""Perturbative QCD: flavour bases, the coupling, DGLAP evolution and DIS structure functions."""
