import jax
import numpy as np
import pytest
from toy_data import predict
from toy_fits import X, hadronic, likelihood, linear

from partonfit.data import SamplingSettings, covariance
from partonfit.methods.descent import sensitivity
from partonfit.methods.descent.expansion import Expander
from partonfit.methods.descent.quadratic_chi2 import Layout, Reducer
from partonfit.methods.descent.splits import split_for
from partonfit.methods.settings import ReplicaSettings
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import NeuralSettings
from partonfit.pdfs.rough import rough_protons
from partonfit.statistics.predictor import MAX_NODES, Coordinates, Predictor
from partonfit.theory.fktable import FKTable, Kernel

SPAN = NeuralModel(NeuralSettings()).span


def covering(tables):
    return Coordinates.covering(np.concatenate([k.x for t in tables for k in t.operands]), SPAN)


def direct(tables, coordinates, f):
    xf = SPAN @ f.reshape(1, SPAN.shape[1], -1)
    return predict(tables, lambda x: xf @ coordinates.at(x).T)[0]


def test_predictions_and_jacobians_match_the_plain_tables():
    rng = np.random.default_rng(0)
    tables = [
        *likelihood().tables,
        FKTable(tuple(hadronic(rng, 3, i % 9) for i in range(20)), "COM"),
        FKTable((hadronic(rng, 4), hadronic(rng, 1, 6)), "RATIO"),
        FKTable((linear(rng, 2), hadronic(rng, 2)), "SUBTRACT_ABS"),
    ]
    coordinates = covering(tables)
    predictor = Predictor.of(tables, coordinates)
    f, step = sensitivity.probes(coordinates, 1)[0], 1e-6 * rng.normal(size=coordinates.size)

    @jax.jit
    def everything(f):
        _, push, pull = predictor.tangent(f)
        size = sum(table.ndata for table in tables)
        others = jax.jacfwd(predictor)(f), push(np.eye(len(f))), pull(np.eye(size))
        return predictor(f), *predictor.linearise(f), others

    called, values, jacobian, others = everything(f)
    np.testing.assert_allclose([called, values], [direct(tables, coordinates, f)] * 2, rtol=1e-11)
    slope = (direct(tables, coordinates, f + step) - direct(tables, coordinates, f - step)) / 2
    np.testing.assert_allclose(jacobian @ step, slope, rtol=1e-5)
    np.testing.assert_allclose(others, [jacobian] * 3, atol=1e-12)


def test_many_different_grids_are_interpolated_from_one():
    rng = np.random.default_rng(1)
    kernels = [linear(rng, 2) for _ in range(15)]
    tables = [FKTable((Kernel(X * rng.uniform(0.8, 1.2), k.flavours, k.weights),)) for k in kernels]
    coordinates = covering(tables)
    assert len(coordinates.x) == MAX_NODES
    values = Predictor.of(tables, coordinates)(sensitivity.probes(coordinates, 1)[0])
    np.testing.assert_allclose(values, predict(tables, lambda x: rough_protons(x, 1))[0], rtol=1e-6)


def textbook(kind, mask, residuals):
    """Both sides' χ², from the whole covariance and with no blocks."""
    problem = likelihood()
    matrix = covariance(problem.data.measurements, problem.data.t0)
    if kind == "mirror":
        return [r @ np.linalg.solve(matrix, r) for r in residuals]
    residuals = residuals[0]
    if kind == "points":
        return [
            residuals[s] @ np.linalg.solve(matrix[s][:, s], residuals[s]) for s in (mask, ~mask)
        ]
    errors = np.sqrt(np.diag(matrix))
    values, vectors = np.linalg.eigh(matrix / np.outer(errors, errors))
    owner = [
        next(b.points[0] for b in problem.data.blocks if abs(v[b.points]).max() > 1e-3)
        for v in vectors.T
    ]
    terms = np.empty(len(mask))
    places = np.concatenate([b.points for b in problem.data.blocks])
    terms[places] = ((vectors.T @ (residuals / errors)) ** 2 / values)[
        np.argsort(owner, kind="stable")
    ]
    return [terms[mask].sum(), terms[~mask].sum()]


@pytest.mark.parametrize(
    ("kind", "apart"), [("diagonal", []), ("points", [1, 4]), ("mirror", []), ("mirror", [1, 4])]
)
def test_an_expansion_is_exact_at_its_anchor_and_good_to_second_order(kind, apart):
    problem = likelihood()
    coordinates = Coordinates.covering(problem.nodes, SPAN)
    layout = Layout(problem, coordinates, apart)
    split = split_for(ReplicaSettings(split=kind).resolved(SamplingSettings()), problem.data)
    expander = Expander.of(problem, layout, coordinates, np.float64, 48)
    mask = split.mask(1, 1)
    data = split.targets(
        split.sampler(problem.data, SamplingSettings()).draw(1, 1), problem.data.central
    )
    held = expander.masked(Reducer(layout, split)(data, mask))
    f, other = sensitivity.probes(coordinates, 3)[1:]
    local = jax.jit(Expander.expand)(expander, f, held)

    @jax.jit
    def near(g):
        chi2, values, gradient = expander.evaluate(local, g)
        return chi2, values, gradient(0 * values)

    def exact(g):
        return np.array(textbook(kind, mask, direct(problem.tables, coordinates, g) - data))

    chi2, values, gradient = near(f)
    np.testing.assert_allclose(chi2, exact(f), rtol=1e-8)
    residuals = direct(problem.tables, coordinates, f) - data
    np.testing.assert_allclose(split.chi2(mask, residuals), exact(f), rtol=1e-8)
    points = direct([c.table for c in problem.constraints], coordinates, f)
    assert sorted(expander.order) == list(range(len(points)))
    np.testing.assert_allclose(values, points[np.asarray(expander.order)], rtol=1e-10)
    step = 1e-5 * (other - f)
    assert gradient @ step == pytest.approx((exact(f + step) - exact(f - step))[0] / 2, rel=1e-5)
    far = f + 0.1 * (other - f)
    assert abs(near(far)[0] - exact(far)).sum() < 0.03 * abs(exact(far) - exact(f)).sum()
