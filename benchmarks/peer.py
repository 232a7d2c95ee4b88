"""The peer: the paper's super-resolution recipe in PyTorch, on diffusers' U-Net.

Clips are [batch, frames, H, W] in [−1, 1], and frames are the network's channels.
"""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import torch
from diffusers import UNet2DModel
from torch import Tensor
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EPSILON, SCALE, SAMPLING_STEPS = 0.1, 4, 1000


@dataclasses.dataclass(frozen=True)
class Setting:
    """The choices that change PyTorch's speed and not its recipe."""

    channels_last: bool = False
    bfloat16: bool = False
    compiled: bool = False

    def __str__(self) -> str:
        """The choices that are on."""
        return ", ".join(name for name, on in vars(self).items() if on) or "plain"


def settings() -> Iterator[Setting]:
    """Every setting, bar bfloat16 on a CPU that would have to emulate it."""
    fast_bfloat16 = DEVICE == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    both = (False, True)
    choices = itertools.starmap(Setting, itertools.product(both, both[: 1 + fast_bfloat16], both))
    return (x for x in choices if x.channels_last or not x.compiled)  # The compiler picks layouts.


class Bridge:
    """The correlated bridge for alpha = 1 and b = 0, with A decomposed once."""

    def __init__(self, frames: int) -> None:
        matrix = np.eye(frames, k=1) + np.eye(frames, k=-1) - 2 * np.eye(frames)
        self.rates, self.modes = (
            torch.tensor(x, dtype=torch.float32, device=DEVICE) for x in np.linalg.eigh(matrix)
        )

    def sample(self, x0: Tensor, x_end: Tensor, t: Tensor, t_end: Tensor) -> Tensor:
        """A draw of X_t given both ends. `t` and `t_end` are [batch]."""
        t, t_end = t[:, None], t_end[:, None]
        before, after, whole = (
            EPSILON * torch.expm1(2 * self.rates * span) / (2 * self.rates)
            for span in (t, t_end - t, t_end)
        )
        gains = (
            after / whole * torch.exp(self.rates * t),
            before / whole * torch.exp(self.rates * (t_end - t)),
            (before * after / whole).sqrt(),
        )
        terms = (x0, x_end, torch.randn_like(x0))
        mixed = [
            (self.modes * gain[:, None]) @ self.modes.T @ x.flatten(2)
            for gain, x in zip(gains, terms, strict=True)
        ]
        return sum(mixed).view_as(x0)


class Peer:
    """The network, its moving average and AdamW, as in Appendix B."""

    def __init__(self, setting: Setting, frames: int = 10, learning_rate: float = 3e-5) -> None:
        torch.manual_seed(0)
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")
        self.setting, self.bridge, self.steps = setting, Bridge(frames), 0
        self.layout = torch.channels_last if setting.channels_last else torch.contiguous_format
        self.network = UNet2DModel(
            in_channels=frames,
            out_channels=frames,
            block_out_channels=(64, 128, 128, 128),
            layers_per_block=2,
            down_block_types=("DownBlock2D",) * 4,
            up_block_types=("UpBlock2D",) * 4,
            add_attention=False,
        ).to(DEVICE, memory_format=self.layout)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), learning_rate, (0.9, 0.95), weight_decay=1e-4, fused=True
        )
        wrap = torch.compile if setting.compiled else lambda network, **_: network
        self._run = {
            False: wrap(self.network, dynamic=False),
            True: wrap(self.average, dynamic=False),
        }

    def predict(self, x: Tensor, t: Tensor, averaged: bool = True) -> Tensor:
        """X_0 from X_t."""
        low = torch.autocast(DEVICE, torch.bfloat16)
        with low if self.setting.bfloat16 else contextlib.nullcontext():
            out = self._run[averaged](x.contiguous(memory_format=self.layout), 1000 * t)
        return out.sample.float().contiguous()

    def train(self, clips: Tensor) -> Tensor:
        """One step, and its loss."""
        t = torch.rand(len(clips), device=DEVICE)
        x = self.bridge.sample(clips, enlarge(shrink(clips)), t, torch.ones_like(t))
        loss = functional.mse_loss(self.predict(x, t, averaged=False), clips)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.steps += 1
        # A rate of 0.999 from the start would hold a short run at its random weights.
        rate = min(0.999, (1 + self.steps) / (10 + self.steps))
        with torch.no_grad():
            torch._foreach_lerp_(
                list(self.average.parameters()), list(self.network.parameters()), 1 - rate
            )
        return loss.detach()

    @torch.no_grad()
    def generate(self, small: Tensor, steps: int = SAMPLING_STEPS, averaged: bool = True) -> Tensor:
        """Algorithm 2, on a uniform grid."""
        x = enlarge(small)
        times = torch.linspace(1, 0, steps + 1, device=DEVICE)[:, None].repeat(1, len(x))
        for t, earlier in itertools.pairwise(times):
            x = self.bridge.sample(self.predict(x, t, averaged).clamp(-1, 1), x, earlier, t)
        return x.clamp(-1, 1)


def to_tensor(clips: np.ndarray) -> Tensor:
    """Grey uint8 clips [batch, frames, H, W, 1] as the peer takes them."""
    return torch.from_numpy(clips[..., 0]).to(DEVICE) / 127.5 - 1


def to_clips(x: Tensor) -> np.ndarray:
    """The peer's output as our metrics take it."""
    return (x[..., None].cpu().numpy() + 1) / 2


def shrink(clips: Tensor) -> Tensor:
    """The antialiased bilinear downscale."""
    return functional.interpolate(clips, scale_factor=1 / SCALE, mode="bilinear", antialias=True)


def enlarge(small: Tensor) -> Tensor:
    """The bicubic upscale, X_T."""
    return functional.interpolate(small, scale_factor=SCALE, mode="bicubic", antialias=True)
