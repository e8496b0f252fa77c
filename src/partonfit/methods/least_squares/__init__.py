"""Fitting fixed forms by least squares: the minimum, its Hessian, and replicas."""
