"""The library's calls under `jit`, `vmap` and `grad`, and the precision of what they trace."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model import model as models
from tcvbm_jax.model.storage import SHIPPED
from tcvbm_jax.training.examples import Example
from tcvbm_jax.training.fit import objective_of
from tests.helpers import FIXTURES, drifting_clips

KEY, CLIPS = jax.random.key(0), drifting_clips(3, frames=2) / np.float32(255)


def assert_slope(function, x, step):
    direction = np.float32(np.random.default_rng(0).normal(size=x.shape))
    wanted = (function(x + step * direction) - function(x - step * direction)) / (2 * step)
    assert (jax.jit(jax.grad(function))(x) * direction).sum() == pytest.approx(
        float(wanted), rel=0.05
    )


def test_generate(finished):
    model, keys = finished[2], jax.random.split(KEY, 2)
    wanted = [model.generate(key, CLIPS) for key in keys]
    np.testing.assert_allclose(jax.jit(model.generate)(keys[0], CLIPS), wanted[0], atol=1e-5)
    mapped = jax.jit(jax.vmap(lambda key: model.generate(key, CLIPS)))(keys)
    np.testing.assert_allclose(mapped, wanted, atol=1e-5)
    assert_slope(lambda x: jnp.square(model.generate(KEY, x)[:, 1]).sum(), CLIPS / 2 + 0.25, 1e-3)


@pytest.mark.parametrize("metric", [tc.psnr, tc.ssim])
def test_metrics(metric):
    a, b = CLIPS / 2 + 0.25, CLIPS[::-1] / 2 + 0.2
    assert jax.jit(metric)(a, b) == pytest.approx(metric(a, b))
    each = jax.vmap(metric)(a[:, None], b[:, None])
    np.testing.assert_allclose(each, [metric(a[[i]], b[[i]]) for i in range(3)], rtol=1e-5)
    assert_slope(lambda x: metric(x, b), a, 1e-3)


def precisions(function):
    """Those of the float32 products and convolutions in a function."""
    text = jax.jit(function).lower().as_text()
    lines = re.findall(r"stablehlo\.(?:dot_general|convolution).*-> tensor<\w*f32>", text)
    return {"HIGHEST" in line for line in lines}


@pytest.mark.parametrize(
    "folder", [*sorted(SHIPPED.iterdir()), FIXTURES / "format1" / "flow"], ids=lambda x: x.name
)
def test_sampling_has_exact_products(folder):
    model = tc.load(folder)
    given = model.task.observe(jnp.zeros((1, model.task.frames, 64, 64, model.channels)))
    assert precisions(lambda: model.generate(KEY, given)) == {True}


@pytest.mark.parametrize(
    "folder",
    [SHIPPED / "mnist-interp", FIXTURES / "format1" / "flow", FIXTURES / "format1" / "upscaler"],
    ids=lambda x: x.name,
)
def test_in_bfloat16_training_all_but_the_network_is_exact(folder):
    model = tc.load(folder)
    clips = Example(None, np.zeros((1, model.task.frames, 64, 64, model.channels), np.uint8))
    arguments = (model.predictor.replace(dtype="bfloat16"), KEY[None], jnp.ones(1) / 2, clips)
    assert precisions(lambda: objective_of(model.config).loss(model.params, *arguments)) == {True}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("mnist-vsr", "float32"), ("mnist-i2v", "float32"), ("video-vsr", "bfloat16")],
)
def test_a_gpu_samples_in_bfloat16_only_where_that_costs_nothing(name, dtype, monkeypatch):
    def refuse(function, static, shared, *_):
        raise LookupError(shared[0].dtype)

    monkeypatch.setattr(models, "fastest_dtype", lambda **_: "bfloat16")
    monkeypatch.setattr(models, "map_examples", refuse)
    with pytest.raises(LookupError, match=dtype):
        tc.load(name).generate(KEY, CLIPS[:, :1] * 0)
