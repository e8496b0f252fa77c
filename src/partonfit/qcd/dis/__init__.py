"""Deep-inelastic scattering: observables as linear maps of the PDFs at the scale of each point."""
