"""Measurements, their cuts and covariance, and Monte Carlo replicas of them."""

from partonfit.data.covariances import Block, blocks, covariance, low_rank, shifted_theory
from partonfit.data.cuts import Conditions, rules_for
from partonfit.data.loading import load_data, load_measurement
from partonfit.data.measurement import Measurement, Recipe, central_values, slices, unweighted
from partonfit.data.names import Entry, catalogue, describe
from partonfit.data.sampling import Sampler, SamplingSettings
from partonfit.data.settings import CutRule, CutSettings, DatasetSpec

__all__ = [
    "Block",
    "Conditions",
    "CutRule",
    "CutSettings",
    "DatasetSpec",
    "Entry",
    "Measurement",
    "Recipe",
    "Sampler",
    "SamplingSettings",
    "blocks",
    "catalogue",
    "central_values",
    "covariance",
    "describe",
    "load_data",
    "load_measurement",
    "low_rank",
    "rules_for",
    "shifted_theory",
    "slices",
    "unweighted",
]
