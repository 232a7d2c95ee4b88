"""Each frame's brightness says when it was taken, so a right place gives the right brightness."""

import itertools
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcvbm_jax.inference.request import ratio
from tcvbm_jax.inference.retiming import Pace, moves
from tcvbm_jax.media.video import Frame, Video
from tests.media.files import scene

ONE = Fraction(1)


def video_of(pictures, durations=None, rate=Fraction(25)):
    durations = durations or [1 / rate] * len(pictures)
    times = np.cumsum([Fraction(0), *durations])
    frames = list(map(Frame, pictures, times[:-1], durations, strict=True))
    return Video(Path(), frames.__iter__, pictures[0].shape, len(frames), rate, Fraction(1, 1000))


def positions(video, pace):
    """The time of each new frame, and its place in old frames."""
    found = [
        (time, move.first + place * (move.last - move.first))
        for move in moves(video, pace)
        for time, place in zip(move.times, move.places, strict=True)
    ]
    return np.array(found, float).T


@given(
    st.lists(st.integers(20, 150), min_size=2, max_size=12),
    st.sampled_from([Fraction(12), Fraction(60), Fraction(30_000, 1001)]),
    st.sampled_from([ONE, Fraction(5, 2)]),
)
def test_a_frame_rate_is_even_and_shows_the_right_moments(milliseconds, fps, slow):
    video = video_of(scene(len(milliseconds), speed=2), [Fraction(x, 1000) for x in milliseconds])
    times, places = positions(video, Pace(fps, ONE, slow))
    old = np.cumsum([0, *milliseconds]) / 1000 * float(slow)
    np.testing.assert_allclose(times, np.arange(len(times)) / float(fps))
    assert -0.003 < len(times) / fps - old[-1] < 1 / fps
    np.testing.assert_allclose(places, np.interp(times, old[:-1], range(len(old) - 1)), atol=0.05)


@given(
    st.lists(st.integers(20, 150), min_size=2, max_size=12), st.fractions(1, 5, max_denominator=7)
)
def test_a_factor_divides_each_old_frame_evenly(milliseconds, factor):
    video = video_of(scene(len(milliseconds), speed=2), [Fraction(x, 1000) for x in milliseconds])
    times, places = positions(video, Pace(None, factor, ONE))
    wanted = np.arange(-(-video.count * factor // 1)) / float(factor)
    old = np.cumsum([0, *milliseconds]) / 1000
    np.testing.assert_allclose(times, np.interp(wanted, range(len(old)), old))
    np.testing.assert_allclose(places, np.minimum(wanted, video.count - 1))


def test_times_in_milliseconds_do_not_cost_the_old_frames():
    durations = [Fraction(int(x), 1000) for x in np.diff(np.rint(np.arange(13) * 1000 / 24))]
    _, places = positions(video_of(scene(12, speed=2), durations), Pace(Fraction(48), ONE, ONE))
    np.testing.assert_array_equal(places[::2], range(12))


@pytest.mark.parametrize("lengths", [[3] * 6, [2, 3] * 3, [1, 1, 2, 1, 1, 1]])
def test_held_pictures_move_on_steadily_though_a_codec_adds_noise(lengths):
    pictures = scene(6, speed=9, blur=4).repeat(lengths, 0)
    noisy = np.clip(pictures + np.random.default_rng(0).normal(0, 3, pictures.shape), 0, 255)
    made = list(moves(video_of(np.uint8(noisy)), Pace(None, Fraction(2), ONE)))
    starts = np.cumsum([0, *lengths])
    assert [(x.first, x.last) for x in made[:5]] == list(itertools.pairwise(starts[:6]))
    np.testing.assert_allclose(
        np.float64(made[2].places), np.arange(2 * lengths[2]) / 2 / lengths[2]
    )


def test_a_long_still_is_left_alone():
    pace, pictures = Pace(Fraction(50), ONE, ONE), scene(4, speed=2)
    _, places = positions(video_of(pictures.repeat([1, 30, 1, 1], 0)), pace)
    np.testing.assert_allclose(
        places[:64], [0, 0.5, *np.arange(1, 30).repeat(2), 30, 30.5, 31, 31.5]
    )
    _, places = positions(video_of(pictures, [Fraction(x, 25) for x in (1, 30, 1, 1)]), pace)
    np.testing.assert_allclose(places[:64], [0, 0.5, *[1] * 59, 1.5, 2, 2.5])


def test_slow_change_is_no_repeat():
    made = moves(video_of(scene(20, blur=12)), Pace(None, Fraction(2), ONE))
    assert [move.first for move in made] == list(range(20))


def test_the_rates_of_television_are_exact():
    rates = [ratio("fps", x) for x in (59.94, "23.976", "23.98", "60", "25/2", 24.5)]
    ntsc = Fraction(1000, 1001)
    assert rates == [60 * ntsc, 24 * ntsc, 24 * ntsc, 60, 12.5, 24.5]
