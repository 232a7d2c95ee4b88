import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tcvbm_jax.data.moving_mnist import MovingMnist, digits, render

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


@given(st.integers(0, 2**32 - 1), st.integers(0, 10**9), st.integers(1, 4))
def test_a_clip_depends_on_its_seed_and_index_alone(seed, first, skip):
    clips = render(TRAINING, seed, first, 5, 3)
    np.testing.assert_array_equal(clips[skip:], render(TRAINING, seed, first + skip, 5 - skip, 3))
    assert (clips != render(TRAINING, seed + 1, first, 5, 3)).any()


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
