import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tcvbm_jax.motion.exposure import fade_of
from tests.media.files import scene

PICTURE = scene(1, 64, 70, blur=2)[0] / np.float32(127.5) - 1
FLOW = np.broadcast_to(np.float32([0, 6]).reshape(2, 1, 1, 1, 1), (2, 1, 64, 64, 1))
shares = st.floats(0.4, 1)


@jax.jit
def evened(pair, place, sides):
    return fade_of(pair, FLOW, sides).at(place, pair)


@given(shares, shares, st.sampled_from([-1, 1]), st.floats(0, 1))
def test_a_moving_fade_is_undone_despite_a_new_object_and_padding(first, last, towards, place):
    def faded(frames, share):
        return towards + np.reshape(share, (-1, 1, 1, 1)) * (frames - towards)

    frames = np.stack([PICTURE[:, 6:], PICTURE[:, :64]])
    pair = np.float32(faded(frames, [first, last]))
    pair[1, :12, :24], pair[:, 28:] = 0.9, 0.3
    wanted = faded(frames, first + place * (last - first))
    assert abs(evened(pair, place, np.array([28, 64])) - wanted)[:, 12:28].max() < 0.02
