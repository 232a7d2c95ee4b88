import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcvbm_jax.data.moving_mnist import WALLS, MovingMnist, digits, render

TRAINING, VALIDATION = digits()


def test_training_and_validation_share_no_digit():
    assert (len(TRAINING), len(VALIDATION)) == (4500, 500)
    assert not {x.tobytes() for x in TRAINING} & {x.tobytes() for x in VALIDATION}


def test_each_split_draws_its_own_digits(monkeypatch):
    marked = np.full((1, 28, 28), 1, np.uint8), np.full((1, 28, 28), 2, np.uint8)
    monkeypatch.setattr("tcvbm_jax.data.moving_mnist.digits", lambda: marked)
    source = MovingMnist(10, 0)
    assert set(np.unique(source.training(0, 4))) == {0, 1}
    assert set(np.unique(source.unseen(4, source.trained_on()))) == {0, 2}


@given(
    st.integers(0, 2**32 - 1), st.integers(0, 10**9), st.integers(1, 4), st.sampled_from([*WALLS])
)
def test_a_clip_depends_on_its_seed_and_index_alone(seed, first, skip, walls):
    clips, later = (render(TRAINING, seed, first + i, 5 - i, 3, walls, 0.5) for i in (0, skip))
    np.testing.assert_array_equal(clips[skip:], later)
    assert (clips != render(TRAINING, seed + 1, first, 5, 3, walls, 0.5)).any()


@pytest.mark.parametrize(
    ("walls", "rows", "columns"),
    [("reflect", [31, 34, 35, 32], [3, 1, 1, 3]), ("stop", [34, 36, 33, 30], [1, 0, 2, 4])],
)
def test_each_rule_at_the_walls(walls, rows, columns):
    places = WALLS[walls](np.array([[31.0, 3]]), np.array([[3.0, -2]]), 4)
    assert places.T.tolist() == [rows, columns]


def test_crowding_brings_training_digits_together_and_leaves_validation_alone(monkeypatch):
    dot = np.pad(np.full((1, 1, 1), 255, np.uint8), [(0, 0), (0, 27), (0, 27)])
    monkeypatch.setattr("tcvbm_jax.data.moving_mnist.digits", lambda: (dot, dot))
    usual, crowded = (MovingMnist(1, 0, crowding=share) for share in (0, 0.5))

    def share_near(source):
        return np.mean([np.ptp(np.argwhere(x), 0).max() <= 15 for x in source.training(0, 1000)])

    by_chance = (1 - (20.5 / 36) ** 2) ** 2
    assert share_near(usual) == pytest.approx(by_chance, abs=0.04)
    assert share_near(crowded) == pytest.approx((1 + by_chance) / 2, abs=0.04)
    np.testing.assert_array_equal(usual.unseen(20, None), crowded.unseen(20, None))


def test_digits_stay_whole_and_move_at_the_stated_speed():
    dot = np.zeros((1, 28, 28), np.uint8)
    dot[0, 0, 0] = 255
    clips = render(dot, 0, 0, 300, 20)[..., 0]
    assert not clips[:, :, 37:].any() and not clips[:, :, :, 37:].any()
    assert clips.any((2, 3)).all()
    steps = []
    for clip in clips:
        before, after = np.argwhere(clip[0]), np.argwhere(clip[1])
        steps += [*np.linalg.norm(before[:, None] - after, axis=-1).min(1)]
    assert max(steps) < 3.6 + 2**0.5
    assert abs(np.median(steps) - 3.6) < 0.1
