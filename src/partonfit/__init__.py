"""Fast fits of the proton's parton distribution functions."""
