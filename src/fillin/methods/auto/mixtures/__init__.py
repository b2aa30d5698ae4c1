"""Gaussian mixtures with gaps. `model` and `fitter` are the way in; the rest are kernels."""
