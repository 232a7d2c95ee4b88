import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tcvbm_jax.inference.pieces import Tiling, stitch, tiled, windows


@given(st.integers(1, 40), st.lists(st.integers(3, 9), min_size=1), st.integers(0, 3))
def test_windows_stitch_back_to_what_they_came_from(count, strides, overlap):
    frames = np.arange(count, dtype=np.uint8)[:, None]
    starts = itertools.accumulate(itertools.cycle(strides), initial=0)
    spans = (range(start, stop + overlap) for start, stop in itertools.pairwise(starts))
    found = list(windows(frames, spans, 12))
    assert all(len(known) == min(12, count - span.start) for span, known in found)
    pieces = (np.stack(known[: len(span)]) for span, known in found)
    np.testing.assert_array_equal(np.concatenate(list(stitch(pieces, overlap, 0))), frames)


@given(st.integers(1, 150), st.integers(1, 150), st.integers(1, 20), st.integers(1, 3))
def test_tiles_are_of_one_size_and_know_where_they_are(height, width, overlap, scale):
    frames = np.random.default_rng(0).integers(256, size=(2, height, width, 1), dtype=np.uint8)
    shapes = set()

    def enlarge(tile, top, left):
        shapes.add(tile.shape)
        np.testing.assert_array_equal(tile[:, 0, 0], frames[:, top, left])
        return tile.repeat(scale, 1).repeat(scale, 2)

    made = tiled(enlarge, frames, Tiling(40 * 40, overlap, scale))
    np.testing.assert_array_equal(made, frames.repeat(scale, 1).repeat(scale, 2))
    assert len(shapes) == 1


@given(st.integers(1, 70), st.integers(1, 70))
def test_tiles_of_given_sides_cover_any_frame(height, width):
    frames = np.random.default_rng(0).integers(256, size=(2, height, width, 1), dtype=np.uint8)

    def paint(tile, top, left):
        assert tile.shape == (2, 24, 20, 1)
        return tile.copy()

    np.testing.assert_array_equal(tiled(paint, frames, Tiling(1, 4, 1, sides=(24, 20))), frames)


def test_tiles_are_laid_out_to_repeat_little():
    sizes = []

    def paint(tile, top, left):
        sizes.append(tile.size)
        return tile.copy()

    tiled(paint, np.zeros((1, 1080, 1920, 1), np.uint8), Tiling(860_000, 192, 1))
    assert sizes == [1080 * 768] * 3  # Two rows of two would cover 8% more.


def test_tiles_that_disagree_leave_no_seam():
    def paint(tile, top, left):
        return np.full_like(tile, 100 * (top > 0) + 100 * (left > 0))

    made = tiled(paint, np.zeros((1, 200, 200, 1), np.uint8), Tiling(128**2, 32, 1)).astype(int)
    assert (made.min(), made.max()) == (0, 200)
    assert max(abs(np.diff(made, axis=axis)).max() for axis in (1, 2)) <= 8
