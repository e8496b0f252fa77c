"""The trainer, against NNPDF's rules written out plainly, and the pitfalls of batching."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from toy_data import predict, toy
from toy_fits import fit_replicas, likelihood

from partonfit.data import Sampler, blocks, covariance
from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit
from partonfit.methods.descent import rounds
from partonfit.methods.descent.optimizers import OPTIMIZERS
from partonfit.methods.descent.splits import PointSplit, split_for
from partonfit.methods.descent.stopping import Best, Schedule, growth
from partonfit.methods.descent.trainer import Job, Trainer
from partonfit.methods.postfit import ReplicaStatus, vetoes
from partonfit.methods.settings import Multiplier, Optimizer, ReplicaSettings, Vetoes
from partonfit.methods.solver import Replica, Task, replica_name
from partonfit.models.base import stack
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import Exponents, NeuralSettings
from partonfit.support import accelerator
from partonfit.theory.fktable import OPERATIONS

MODEL = NeuralModel(NeuralSettings(hidden=(8, 6), sum_rules="NONE"))  # The toy truth has none.
SETTINGS = ReplicaSettings(
    n=4, epochs=3000, patience=0.3, split="points", fraction=0.75, threshold_chi2=20
)
PROBLEM = likelihood()
DATA = PROBLEM.data
FIT, SAMPLER = Fit(DATA, 1), Sampler(DATA.measurements, t0=DATA.t0)


def train(trainer, jobs):
    done = {}
    trainer.train(jobs, lambda task, replica: done.update({task.number: replica}))
    return done


def jobs(numbers, settings=SETTINGS):
    split, draws = split_for(settings, DATA), {k: SAMPLER.draw(1, k) for k in numbers}
    return [Job(Task(FIT, k), np.stack([d, d]), split, split.mask(1, k)) for k, d in draws.items()]


def flat(replica):
    return np.asarray(ravel_pytree(replica.parameters)[0])


@pytest.fixture(scope="module")
def trainer():
    return Trainer(MODEL, PROBLEM, SETTINGS)


@pytest.fixture(scope="module")
def together(trainer):
    return train(trainer, jobs(range(1, 21)))


def plain_training(model, job, start, settings):
    """Return the best weights and epoch: dense tables, an inverted covariance, Keras's Nadam."""
    x = PROBLEM.x
    matrix = covariance(DATA.measurements, DATA.t0)
    inverses = [(s, np.linalg.inv(matrix[s][:, s])) for s in (job.mask, ~job.mask)]

    def theory(table, xf):
        operands = []
        for k in table.operands:
            f = xf[k.flavours][:, np.searchsorted(x, k.x)]
            once = jnp.tensordot(k.weights, f)
            operands.append(jnp.tensordot(once, f) if k.hadronic else once)
        return OPERATIONS[table.operation](*operands)

    def loss(trained, periods):
        xf = model.span @ model.on_nodes(x, jnp.asarray(start.fixed))(trained, None)
        r = jnp.concatenate([theory(table, xf) for table in PROBLEM.tables]) - job.data[0]
        total, validation = (r[side] @ inverse @ r[side] for side, inverse in inverses)
        terms = []
        for c in PROBLEM.constraints:
            first, t = 184.8 if c.positive else 10, theory(c.table, xf)
            strength = first * (c.maxlambda / first) ** (periods / (settings.epochs // 100))
            total += (
                jax.nn.elu(-strength * t, 1e-7).sum() if c.positive else ((strength * t) ** 2).sum()
            )
            terms += [jax.nn.elu(-first * t, 1e-7).sum()] * c.positive
        return total + model.penalty(trained), (validation, jnp.array(terms))

    slope = jax.jit(jax.grad(loss, has_aux=True))
    theta, unravel = ravel_pytree(start.trained)
    m, v, product, best = 0, 0, 1, (np.inf, 0, None)
    for t in range(1, settings.epochs + 1):
        leaves = map(np.ravel, jax.tree.leaves(slope(unravel(theta), (t - 1) // 100)[0]))
        g = np.concatenate([g * 6.073e-6 / max(np.linalg.norm(g), 6.073e-6) for g in leaves])
        now, following = 0.9 * (1 - 0.96**t / 2), 0.9 * (1 - 0.96 ** (t + 1) / 2)
        product, m, v = product * now, 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        mean = following * m / (1 - product * following) + (1 - now) * g / (1 - product)
        theta = theta - 2.621e-3 * mean / (np.sqrt(v / (1 - 0.999**t)) + 1e-7)
        chi2, terms = slope(unravel(theta), 0)[1]
        if chi2 + terms.sum() < best[0] and (terms < 1e-6).all():
            best = chi2 + terms.sum(), t, theta
    return best[2], best[1]


def test_exact_training_is_nnpdfs_algorithm_whatever_shares_the_batch(monkeypatch):
    model = NeuralModel(NeuralSettings(hidden=(8, 6), l2=0.01))
    # After about 150 epochs, descent magnifies the last bit by many orders of magnitude.
    changes = {"epochs": 150, "patience": 1, "threshold_chi2": 1e9}
    settings = SETTINGS.model_copy(update=changes | {"exact": True, "double_precision": True})
    trainer = Trainer(model, PROBLEM, settings)
    first, second = jobs([1, 2])
    starts = {job.task: trainer.start(job.task) for job in (first, second)}
    for bias, value in zip(starts[first.task].trained["biases"], (0, 0, 3), strict=True):
        bias += value  # A positive start, so that some epoch is acceptable.
    monkeypatch.setattr(trainer, "start", starts.get)
    alone = train(trainer, [first])[1]
    theta, epoch = plain_training(model, first, starts[first.task], settings)
    assert alone.best_epoch == epoch > 100
    np.testing.assert_allclose(ravel_pytree(alone.parameters.trained)[0], theta, 0, 1e-10)
    beside = train(trainer, [replace(second, data=1000 * second.data), first])[1]
    np.testing.assert_allclose(flat(beside), flat(alone), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("network", "optimizer"),
    [
        ({"hidden": (32, 3, 3), "activation": ("elu", "sigmoid", "softplus"), "l1": 0.1}, "adam"),
        pytest.param({"hidden": (), "feature_scaling": 9}, "adadelta", marks=pytest.mark.slow),
        pytest.param({"basis": "NN31IC", "activation": "relu"}, "rmsprop", marks=pytest.mark.slow),
    ],
)
def test_one_fused_lane_takes_the_steps_of_a_gpus_many_lanes(network, optimizer, monkeypatch):
    model = NeuralModel(NeuralSettings(**network), PROBLEM.nodes)
    changes = {"epochs": 12, "double_precision": True, "optimizer": Optimizer(name=optimizer)}
    monkeypatch.setattr("partonfit.methods.descent.trainer.exact_ratios", lambda *_: [1, 4])
    trainer = Trainer(model, PROBLEM, SETTINGS.model_copy(update=changes))
    assert trainer._program.fused == accelerator.on_cpu()
    alone = train(trainer, jobs(range(1, 8)))
    monkeypatch.setattr(trainer, "_lane_count", lambda inputs, jobs: 2)
    for k, replica in train(trainer, jobs(range(1, 8))).items():
        assert replica.epochs == alone[k].epochs
        np.testing.assert_allclose(flat(replica), flat(alone[k]), rtol=0, atol=1e-9)


@pytest.mark.parametrize("kept", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_fused_loop_compiles_though_some_of_its_arguments_are_idle(kept):
    """With no positivity, its threshold is never read."""
    constraints = tuple(c for c in PROBLEM.constraints if not c.positive)[:kept]
    problem = replace(PROBLEM.select(DATA.names[0]), constraints=constraints)
    settings = SETTINGS.model_copy(update={"epochs": 300})
    split, data = split_for(settings, problem.data), np.stack([problem.data.central] * 2)
    job = Job(Task(FIT, 1), data, split, split.mask(1, 1))
    curve = Trainer(MODEL, problem, settings).train_all([job])[0].curve
    assert curve[-1, 1] < curve[0, 1]


def test_a_replica_depends_on_its_number_alone(trainer, together):
    for numbers in ([3], [4, 3], [19, 20, 7]):
        for k, replica in train(trainer, jobs(numbers)).items():
            assert np.array_equal(replica.data, together[k].data)
            assert np.array_equal(replica.mask, together[k].mask)
            assert np.array_equal(flat(replica), flat(together[k]))
    assert not np.allclose(together[1].parameters.fixed, together[2].parameters.fixed)


def test_the_fit_finds_the_truth_within_the_tolerance_of_its_expansion(together):
    accepted = [replica for replica in together.values() if replica.best_epoch]
    assert len(accepted) == 20
    assert max(replica.worst_error for replica in accepted) <= rounds.TOLERANCE < 2
    assert all(r.epochs == min(r.best_epoch + 901, 3000) for r in accepted)
    members = stack([replica.parameters for replica in accepted])
    mean = predict(PROBLEM.tables, lambda x: MODEL.tabulate(x)(members)).mean(axis=0)
    assert (DATA.whiten(mean - DATA.t0) ** 2).mean() < 0.5


def test_a_gpu_gets_no_more_lanes_than_it_has_jobs_or_room(trainer, monkeypatch):
    inputs, _ = trainer._begin(jobs([1])[0])
    monkeypatch.setattr("partonfit.support.accelerator.on_cpu", lambda: False)
    for memory, count, lanes in ((80e9, 16, 16), (80e9, 9999, 512), (0, 16, 1)):
        monkeypatch.setattr("partonfit.support.accelerator.device_memory", lambda m=memory: m)
        assert trainer._lane_count(inputs, count) == lanes


def test_a_nan_is_reported_and_replaced_and_spares_the_others(together, monkeypatch):
    draw = Sampler.draw
    monkeypatch.setattr(Sampler, "draw", lambda *a: draw(*a) * (np.nan if a[2] == 2 else 1))
    arrays = fit_replicas(MODEL, PROBLEM, SETTINGS, store := {}).arrays
    assert arrays["replica_veto"][1] == "diverged"
    numbers = np.flatnonzero(arrays["replica_member"]) + 1
    assert len(numbers) == 4
    for k in numbers:
        member = Replica.from_arrays(store[replica_name(k)], together[k].parameters)
        assert np.array_equal(flat(member), flat(together[k]))


def test_a_hopeless_replica_that_crawls_is_given_up(trainer, together, monkeypatch):
    """Its χ² is too large for float32 to meet any fixed tolerance."""
    ((lanes, advance),), calls = trainer._advance.items(), []
    monkeypatch.setitem(trainer._advance, lanes, lambda *batch: calls.append(1) or advance(*batch))
    noise = 1000 * (SAMPLER.draw(1, 1) - DATA.central)
    (replica,) = trainer.train_all(
        [replace(jobs([1])[0], data=np.stack([DATA.central + noise] * 2))]
    )
    assert replica.best_epoch == 0 and replica.epochs < SETTINGS.epochs
    assert 0 < len(calls) <= 1001 + replica.epochs // 20


def test_the_saved_arrays_reproduce_the_logged_chi2_and_resume_the_fit():
    store = {}
    outcome = fit_replicas(MODEL, PROBLEM, SETTINGS, store)
    number = outcome.arrays["replica_member"].tolist().index(1) + 1
    saved = store[replica_name(number)]
    r, mask = predict(PROBLEM.tables, outcome.xf_at)[1] - saved["data"], saved["mask"]
    matrix = covariance(DATA.measurements, DATA.t0)[mask][:, mask]
    chi2 = r[mask] @ np.linalg.solve(matrix, r[mask]) / mask.sum()
    assert outcome.arrays["replica_chi2"][number - 1, 0] == pytest.approx(chi2, rel=1e-9)
    del store[replica_name(3)]
    again = fit_replicas(MODEL, PROBLEM, SETTINGS, store)
    assert np.array_equal(again.arrays["replica_chi2"], outcome.arrays["replica_chi2"])


def test_a_fit_that_is_mostly_vetoed_ends_with_the_reason():
    settings = SETTINGS.model_copy(update={"epochs": 200, "threshold_chi2": 0.01})
    with pytest.raises(
        PartonfitError, match=r"20 of 20 replicas were vetoed: validation χ²/N never"
    ):
        fit_replicas(MODEL, PROBLEM, settings, {})


def test_dropout_and_trained_exponents_with_no_validation_side():
    exponents = {"g": Exponents(smallx=(0.99, 1.0), largex=(4.99, 5.0), trainable=True)}
    model = NeuralModel(NeuralSettings(hidden=(8,), dropout=0.01, exponents=exponents))
    changes = {"epochs": 800, "fraction": 1.0, "threshold_chi2": 1e3}
    trainer = Trainer(model, PROBLEM, settings := SETTINGS.model_copy(update=changes))
    replica = train(trainer, jobs([1], settings))[1]
    assert replica.best_epoch > 0
    assert replica.curve[-1, 1] < replica.curve[0, 1] / 10
    alpha, beta = replica.parameters.trained["exponents"]
    assert np.float32(0.99) <= alpha <= 1
    assert np.float32(4.99) <= beta <= 5
    assert alpha != trainer.start(Task(FIT, 1)).trained["exponents"][0]


def test_the_best_epoch_is_kept_with_its_own_positivity():
    schedule = Schedule.of(ReplicaSettings(epochs=5, patience=1), PROBLEM.constraints[1:2], float)
    best, counts = Best(jnp.zeros(()), jnp.array(0), jnp.inf), jnp.array([3, 1])
    for epoch, (loss, sign) in enumerate([(5, 1), (2, 1), (3, 1), (1, -1), (4, -1)], start=1):
        values = jnp.full(12, sign * 1e-6)
        best, done = schedule.review(
            best, 10.0 * epoch, epoch, True, jnp.array([0, loss]), counts, values
        )
        assert done == (epoch == 5)
    assert (best.theta, best.epoch) == (20, 2)


def test_multipliers_reach_their_maximum():
    assert growth(Multiplier(initial=10), 1e3, 250) == pytest.approx((10, 10))
    assert growth(Multiplier(multiplier=10), 1e3, 200) == pytest.approx((10, 10))
    assert growth(Multiplier(), 1e3, 300) == pytest.approx((1, 10))


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("adam", 0.5 / (0.5 + 1e-7 / np.sqrt(0.001))),
        ("rmsprop", 0.5 / np.sqrt(0.1 * 0.25 + 1e-7)),
        ("adadelta", 0.5 * np.sqrt(1e-7 / (0.05 * 0.25 + 1e-7))),
    ],
)
def test_the_first_step_of_each_optimiser(name, step):
    rule, gradient = OPTIMIZERS[name], np.array([0.5])
    assert rule.update(gradient, rule.init(gradient))[0][0] == pytest.approx(step, rel=1e-9)


def test_one_point_sets_train_in_their_share_of_replicas():
    measurements = [toy(name, 1.0, 1.0) for name in "ABCD"]
    split = PointSplit(blocks(measurements), measurements, 0.75)
    masks = np.array([split.mask(1, k) for k in range(2000)])
    np.testing.assert_allclose(masks.mean(axis=0), 0.75, atol=0.03)
    assert split.chi2(np.ones(4, bool), np.ones((2, 4))).tolist() == [4, 0]


def test_outliers_are_vetoed_on_one_side_until_none_is_left():
    chi2 = [*np.random.default_rng(0).normal(1.2, 0.01, 60), 50, 1.5, 1.1]
    verdicts = [ReplicaStatus("", value, np.ones(2), np.ones(5)) for value in chi2]
    assert np.flatnonzero(vetoes(verdicts, Vetoes())).tolist() == [60, 61]
    assert not any(vetoes(verdicts, Vetoes(sigma=None)))


def test_float32_products_keep_their_precision():
    matrix = jnp.full((64, 64), 1 + 2**-12, jnp.float32)
    assert (matrix @ jnp.eye(64, dtype=jnp.float32))[0, 0] == pytest.approx(1.000244, abs=1e-6)


def test_a_block_too_large_for_eigenmodes_still_divides_its_chi2(monkeypatch):
    monkeypatch.setattr("partonfit.methods.descent.splits.MAX_EIGENMODES", 0)
    monkeypatch.delattr("numpy.linalg.eigh")
    split = split_for(ReplicaSettings(split="diagonal", fraction=0.75), DATA)
    noise = np.array([SAMPLER.draw(1, k) - DATA.central for k in range(200)])
    mask = split.mask(1, 1)
    sides = np.array([split.chi2(mask, np.stack([z, z])) for z in noise])
    np.testing.assert_allclose(sides.sum(axis=1), DATA.chi2(DATA.central + noise), rtol=1e-10)
    np.testing.assert_allclose(sides.mean(axis=0), split.counts(mask), rtol=0.1)
