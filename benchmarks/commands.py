"""Whole commands: starting up, making a clip, and the race to the peer's PSNR."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peer_training
from networks import fastest, peer_clip, peer_step
from timing import best, header, make_clips, once, row

from tcvbm_jax.training import history

TCVBM = (sys.executable, "-m", "tcvbm_jax.main")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
RATES = (3e-4, 1e-3, 3e-3)
BUILD = "import peer, torch; model = peer.Peer(peer.Setting())"
TRAIN = f"{BUILD}; model.train(torch.zeros({peer_training.BATCH}, 10, 64, 64, device=peer.DEVICE))"


def commands(_: argparse.Namespace) -> None:
    """The peer starts without torch.compile, which would take minutes."""
    header("Command", "Ours, s", "Peer, s", "Ratio")
    row("--help", best(lambda: _run(*TCVBM, "--help")), "", "")
    starting, building = (
        best(lambda x=x: _run(sys.executable, "-c", x), 1) for x in (TRAIN, BUILD)
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder, cache = Path(scratch), {"XDG_CACHE_HOME": f"{scratch}/cache"}
        for task in ("vsr", "interp", "i2v"):
            for run in ("first", "second"):
                ours = _first_step(task, folder / f"{task}-{run}", cache)
                row(f"To the first step of a {run} {task} run", ours, starting, starting / ours)
        np.save(folder / "small.npy", make_clips(1)[0, :, ::4, ::4])
        flags = (f"--model={folder}/vsr-second", f"--input={folder}/small.npy", "--overwrite")
        ours = best(lambda: _run(*TCVBM, "generate", *flags, f"--output={folder}/out.npy"), 1)
    row(
        "Loading a model and making one clip",
        ours,
        building + peer_clip(),
        (building + peer_clip()) / ours,
    )


def race(args: argparse.Namespace) -> None:
    """The peer gets the steps that fit in its minutes, with neither start-up nor compilation."""
    batch = peer_training.BATCH
    setting = fastest(peer_step, batch)
    steps = round(60 * args.minutes / peer_step(setting, batch))
    header("Super-resolution", "Steps", "Seconds", "PSNR")
    results = [peer_training.trained(rate, steps, setting, args.output) for rate in RATES]
    for result in results:
        seconds = result["steps"] * peer_step(setting, batch)
        row(f"The peer at {result['rate']:g}", result["steps"], seconds, f"{result['psnr']:.2f}")
    goal = max(result["psnr"] for result in results)
    for steps in (100 * 2**i for i in range(8)):
        with tempfile.TemporaryDirectory() as scratch:
            flags = (
                "--config=vsr:quick",
                f"--workdir={scratch}/run",
                f"--config.train.steps={steps}",
            )
            seconds = once(lambda x=flags, y=scratch: _run(*TCVBM, *x, XDG_CACHE_HOME=y))
            psnr = json.loads(Path(scratch, "run", "eval.json").read_text())["psnr"]
        row("Ours, the whole command with an empty cache", steps, seconds, f"{psnr:.2f}")
        if psnr >= goal:
            print(f"\nWe get there {60 * args.minutes / seconds:.1f} times sooner.")
            break


def _run(*command: str, **variables: str) -> None:
    subprocess.run(
        command, env=os.environ | variables, cwd=Path(__file__).parent, check=True, **QUIET
    )


def _first_step(task: str, folder: Path, variables: dict[str, str]) -> float:
    flags = (f"--config={task}:quick", f"--workdir={folder}", "--config.train.log_every=1")
    start = time.time()
    with subprocess.Popen((*TCVBM, *flags), env=os.environ | variables, **QUIET) as process:
        while not (first := next(history.rows(folder), None)):
            if process.poll() is not None:
                raise subprocess.CalledProcessError(process.returncode, process.args)
            time.sleep(0.2)
        process.terminate()  # It saves its model.
    return first["time"] - start
