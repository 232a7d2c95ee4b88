"""Records steps of diffusers' DDPM and DDIM schedulers, which the tests hold ours against.

python benchmarks/record_diffusers.py tests/fixtures/diffusers_steps.npz
"""

import sys

import diffusers
import numpy as np
import torch

# The number of sampling steps, and diffusers' timestep. Its timestep k is our time (k + 1) / 1000.
CASES = [(1000, 999), (1000, 500), (1000, 1), (1000, 0), (20, 999), (20, 499), (20, 49)]
OPTIONS = {"clip_sample": False, "timestep_spacing": "trailing"}


def record(steps: int, k: int) -> dict[str, np.ndarray]:
    """One step of each scheduler, given its prediction of the noise."""
    ddpm, ddim = diffusers.DDPMScheduler(**OPTIONS), diffusers.DDIMScheduler(**OPTIONS)
    ddpm.set_timesteps(steps)
    ddim.set_timesteps(steps)
    x0, noise = torch.randn(2, 1, 3, 8, generator=torch.manual_seed(steps + k))
    z, timestep = torch.randn(x0.shape, generator=torch.manual_seed(k)), torch.tensor(k)
    x = ddpm.add_noise(x0, noise, timestep)
    tensors = {
        "x": x,
        "x0": x0,
        "z": z,
        "noisy": ddpm.add_noise(x0, z, timestep),
        "ddpm": ddpm.step(noise, timestep, x, torch.manual_seed(k)).prev_sample,
        "ddim": ddim.step(noise, timestep, x, eta=0).prev_sample,
    }
    times = {"t": np.float32((k + 1) / 1000), "t_next": np.float32((k + 1) / 1000 - 1 / steps)}
    return {name: tensor[0].numpy() for name, tensor in tensors.items()} | times


if __name__ == "__main__":
    records = [record(*case) for case in CASES]
    np.savez(sys.argv[1], **{name: np.stack([x[name] for x in records]) for name in records[0]})
    print(f"Recorded {len(records)} steps of diffusers {diffusers.__version__}.")
