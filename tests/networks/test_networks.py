import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model.assembly import make_predictor, param_shapes
from tcvbm_jax.networks.layers import Conv, Linear
from tcvbm_jax.networks.paper_unet import PaperUNet
from tcvbm_jax.networks.video_unet import VideoUNet
from tests.helpers import vector


def inputs(shape, dtype="float32"):
    x = jax.random.normal(jax.random.key(0), shape, dtype)
    return tc.Inputs(x, jnp.ones(len(x)), jnp.ones(len(x)), x[:, :1], x, x[..., :0])


@pytest.mark.parametrize("channels", [3, 16])  # The wider takes Winograd's form.
def test_the_convolution_and_its_gradients_are_xlas(channels):
    x, layer = jax.random.normal(jax.random.key(0), (2, 5, 7, channels)), Conv(channels + 1)
    variables = layer.init(jax.random.key(1), x)

    def plain(variables, x):
        layout, (bias, kernel) = ("NHWC", "HWIO", "NHWC"), jax.tree.leaves(variables)
        y = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
        return y + bias[None, None, None]

    def gradients(f):
        return jax.jit(jax.value_and_grad(lambda *a: jnp.sin(f(*a)).sum(), (0, 1)))(variables, x)

    chex.assert_trees_all_close(gradients(layer.apply), gradients(plain), atol=3e-4)


@pytest.mark.parametrize("goes", [False, True])
@pytest.mark.parametrize("comes", [False, True])
def test_a_dense_layer_takes_its_inputs_as_if_they_were_joined(comes, goes):
    rng, layer = np.random.default_rng(0), Linear(4, planar=(comes, goes))
    x, kernel, bias = (np.float32(rng.normal(size=shape)) for shape in ((2, 3, 7), (7, 4), 4))
    parts = (np.moveaxis(z, -1, 0 if comes else -1) for z in np.split(x, [1, 5], -1))
    with jax.default_matmul_precision("highest"):
        made = layer.apply({"params": {"kernel": kernel, "bias": bias}}, *parts)
    wanted = np.moveaxis(x @ kernel + bias, -1, 0 if goes else -1)
    np.testing.assert_allclose(made, wanted, atol=1e-5)


def test_one_set_of_weights_takes_any_frame_count_and_size():
    network = VideoUNet((8, 32), (1, 1), 4, True)
    variables = jax.eval_shape(network.init, jax.random.key(0), inputs((1, 4, 16, 16, 3)))
    for shape in ((2, 1, 5, 3, 3), (1, 13, 37, 50, 3)):
        assert jax.eval_shape(network.apply, variables, inputs(shape)).shape == shape


def test_the_cost_is_linear_in_the_area_of_a_frame():
    network = VideoUNet((32,), (1,), 4, True)
    shapes = [jax.eval_shape(lambda n=n: inputs((1, 4, n, n, 1))) for n in (64, 640)]
    variables = jax.eval_shape(network.init, jax.random.key(0), shapes[0])
    small, large = (jax.jit(network.apply).lower(variables, x).cost_analysis() for x in shapes)
    assert large["flops"] < 110 * small["flops"]


@pytest.mark.parametrize(
    "network", [VideoUNet((32, 32), (1, 1), 2, True), PaperUNet((32, 32), (1, 1))]
)
def test_bfloat16_keeps_float32_weights_and_nearly_the_same_output(network):
    full = inputs((2, 3, 9, 8, 1))
    half = full._replace(
        **{k: getattr(full, k).astype("bfloat16") for k in ("x", "given", "guide", "noise")}
    )
    shapes, rng = jax.eval_shape(network.init, jax.random.key(0), half), np.random.default_rng(0)
    assert {x.dtype.name for x in jax.tree.leaves(shapes)} == {"float32"}
    variables = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.1, x.shape)), shapes)
    rough, exact = (jax.jit(network.apply)(variables, x) for x in (half, full))
    assert rough.dtype == jnp.bfloat16
    assert np.linalg.norm(vector(rough.astype("float32") - exact)) < 0.05 * np.linalg.norm(
        vector(exact)
    )


@pytest.mark.parametrize(
    ("task", "method", "channels"),
    [("interp", "tcvbm", 10), ("i2v", "ddpm", 10), ("vsr", "bm", 10), ("vsr", "ddim", 20)],
)
def test_the_papers_network_has_its_size_and_its_input(task, method, channels):
    shapes = param_shapes(make_predictor(tc.get_config(f"{task}:paper", {"method": method})), 1)
    assert sum(x.size for x in jax.tree.leaves(shapes)) == pytest.approx(8.7e6, rel=0.03)
    assert shapes["Conv_0"]["kernel"].shape[2] == channels
