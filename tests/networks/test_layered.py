import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import tcvbm_jax as tc
from tcvbm_jax.networks.moving import matching, network, paths, splitting
from tcvbm_jax.networks.moving.paths import Paths
from tcvbm_jax.processes.laws import marginal


def random_paths(rng, frames, trajectories):
    weights = special.log_softmax(rng.normal(size=(trajectories, trajectories)))
    shape = (2, frames, trajectories)
    return Paths(*map(np.float32, (weights, rng.normal(0, 2, shape), rng.uniform(0.2, 1, shape))))


def chance_by_hand(prior, axis, frame, trajectory, shift, size):
    """A logistic variable, rounded to a whole shift. The nearest way round the frame counts."""
    law = stats.logistic(
        prior.means[axis, frame, trajectory], prior.spreads[axis, frame, trajectory]
    )
    shift = min((shift + turns * size for turns in range(-3, 4)), key=lambda x: abs(x - law.mean()))
    return law.cdf(shift + 0.5) - law.cdf(shift - 0.5)


@pytest.mark.parametrize("seed", range(2))
def test_the_posterior_is_that_of_counting_every_path(seed):
    rng, size = np.random.default_rng(seed), (3, 4)
    prior, scores = random_paths(rng, 2, 2), np.float32(rng.normal(0, 2, (2, *size)))
    tables = [np.zeros((2, 2, n)) for n in size]
    for axis, table in enumerate(tables):
        for index in np.ndindex(table.shape):
            table[index] = chance_by_hand(prior, axis, *index, size[axis]) + paths.STRAY
    wanted = np.zeros(scores.shape)
    for (i, j), *shifts in itertools.product(np.ndindex(2, 2), *[list(np.ndindex(size))] * 2):
        weight = np.exp(prior.log_weights[i, j])
        for frame, (y, x) in enumerate(shifts):
            weight *= tables[0][frame, i, y] * tables[1][frame, j, x] * np.exp(scores[frame, y, x])
        for frame, shift in enumerate(shifts):
            wanted[frame][shift] += weight
    np.testing.assert_allclose(prior.posterior(scores), wanted / wanted[0].sum(), atol=1e-5)


def test_the_prior_learns_from_certain_shifts_and_not_from_blank_frames():
    prior, shifts = random_paths(np.random.default_rng(0), 2, 3), [(1, 18), (19, 2)]
    scores = np.zeros((2, 20, 20), np.float32)
    assert abs(prior.nll(scores)) < 0.1
    scores[[0, 1], *zip(*shifts, strict=True)] = 50
    wanted = sum(
        np.exp(prior.log_weights[pair])
        * np.prod(
            [
                chance_by_hand(prior, axis, frame, pair[axis], shifts[frame][axis], 20)
                + paths.OUTLIER
                for axis, frame in np.ndindex(2, 2)
            ]
        )
        for pair in np.ndindex(3, 3)
    )
    assert prior.nll(scores) == pytest.approx(-np.log(wanted), abs=1e-3)


def test_moving_is_a_weighted_sum_of_rolls_and_moving_back_is_its_adjoint():
    rng = np.random.default_rng(0)
    layer, laws, frames = (rng.random(shape) for shape in ((3, 5, 7), (2, 5, 7), (2, 3, 5, 7)))
    wanted = [sum(law[d] * np.roll(layer, d, (1, 2)) for d in np.ndindex(5, 7)) for law in laws]
    spectra = np.fft.rfft2(laws)
    np.testing.assert_allclose(matching.move(layer, spectra), wanted, rtol=1e-4)
    back = matching.move_back(frames, spectra)
    assert (back * layer).sum() == pytest.approx((frames * wanted).sum(), rel=1e-4)


def test_a_thin_layer_is_not_mistaken_for_a_part_of_a_thick_one():
    layers = np.zeros((2, 1, 16, 16), np.float32)
    layers[0, 0, 2:8, 2:6], layers[1, 0, 9:14, 12] = 1, 0.8
    shifts = [(3, 1), (14, 15)]
    frame = sum(np.roll(layer, shift, (1, 2)) for layer, shift in zip(layers, shifts, strict=True))
    anywhere = Paths(jnp.zeros((2, 1, 1)), jnp.zeros((2, 2, 1, 1)), jnp.full((2, 2, 1, 1), 8.0))
    evidence = matching.Evidence(20 * frame[None], 20 * jnp.eye(1))
    tracks = jax.jit(matching.track)(layers, anywhere, evidence, jnp.zeros((2, 1, 1, 16, 16)))
    assert [divmod(int(x.argmax()), 16) for x in tracks.scores] == shifts
    chex.assert_trees_all_close(matching.overlay(tracks.moved)[0], frame, atol=0.01)


@pytest.mark.parametrize("backward", [False, True])
def test_the_evidence_is_the_bridges_own_likelihood(backward):
    """With a matrix that differs from its reverse, against dense linear algebra."""
    rng = np.random.default_rng(0)
    prior, t = tc.make_prior(tc.laplacian(3) - np.diag([0, 0.5, 2]), epsilon=2), 0.7
    end, intensity, key = (np.float32(rng.normal(size=(1, n, 1, 2, 2))) for n in (3, 3, 1))
    law, blank = tc.bridge(prior, 2 * intensity, end, t), tc.bridge(prior, 0 * intensity, end, t)
    signal = (law.sample(jax.random.key(0)) - blank.mean) / 2
    gain = np.float64(tc.bridge(prior, np.eye(3)[None], np.zeros((1, 3, 3)), t).mean[0])
    noise = np.float64(law.covariance()[0]) / 4 + network.SLACK * gain @ gain.T
    weigh, order = gain.T @ np.linalg.inv(noise), slice(None, None, -1 if backward else 1)
    found = network.evidence_of(marginal(prior, end, t), signal, key, np.array([backward]))
    pull = np.tensordot(weigh, signal[0], 1)[order]
    np.testing.assert_allclose(found.pull[0], [*pull, key[0, 0] / network.SLACK], atol=1e-4)
    precision = np.diag([0, 0, 0, 1 / network.SLACK])
    precision[:3, :3] = (weigh @ gain)[order, order]
    np.testing.assert_allclose(found.precision[0], precision, atol=1e-4)


@pytest.mark.parametrize("corners", [[(2, 3), (20, 30)], [(20, 2), (2, 20), (12, 38)]])
def test_the_first_split_parts_what_lies_apart(corners):
    things = np.zeros((len(corners), 32, 48), np.float32)
    for thing, (y, x) in zip(things, corners, strict=True):
        thing[y : y + 7, x : x + 5] = 1
    masks = splitting.split_by_position(jnp.asarray(things.sum(0)), len(corners)) > 0
    shares = np.einsum("lhw,thw->lt", masks, things) / 35
    np.testing.assert_array_equal(shares[shares.argmax(0)], np.eye(len(corners)))


def falling_squares(count, frames=5, size=24):
    """Two dark colours on white, which speed up as they fall: nothing like the digits."""
    rng, clips = np.random.default_rng(0), np.full((count, frames, size, size, 3), 255, np.uint8)
    for clip, side in itertools.product(clips, (0, 1)):
        y, x, colour = rng.integers(4), 12 * side + rng.integers(1, 6), rng.integers(0, 100, 3)
        for frame, drop in zip(clip, np.cumsum(range(frames)), strict=True):
            frame[y + drop : y + drop + 5, x : x + 5] = colour
    return clips


def test_it_learns_another_motion_of_other_things_in_colour(tmp_path):
    clips = falling_squares(200)
    small = {"network.widths": 8, "network.blocks": 1, "network.window": 8, "data.frames": 5}
    small |= {"network.name": "layered"}
    small |= {"train.steps": 150, "train.batch_size": 2, "train.ema": 0.9, "eval.clips": 4}
    model = tc.train(tc.get_config("i2v:quick", small), tmp_path, clips=clips[4:])
    made = model.generate(jax.random.key(0), clips[:4, :1])
    still = clips[:4, :1].repeat(4, 1)
    assert tc.psnr(made[:, 1:], clips[:4, 1:]) > tc.psnr(still, clips[:4, 1:]) + 8
