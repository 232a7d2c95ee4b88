"""The command line: flags in, one call out. JAX is imported only once the flags are understood."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tcvbm_jax.support.errors import InputError

TUNABLES = "glibc.malloc.hugetlb=1"
OVERRIDE = "--config."
MODEL = "a run or model folder, or a name such as mnist-i2v"
GENERATING = """\
  tcvbm generate --input=old.mp4 --output=new.mp4 --scale=2 --fps=60
  tcvbm generate --input=old.mp4 --output=slow.mp4 --slow=4 --start=1:20 --end=1:25
  tcvbm generate --input=old.mp4 --output=preview.mp4 --size=1080p --end=2 --compare
  tcvbm generate --input=videos --output=smooth --fps=60 --codec=hevc --crf=22
"""
TRAINING = """\
  tcvbm --config=configs/i2v.py
  tcvbm --config=configs/interp.py --config.data.path=videos --workdir=runs/smooth
"""


class Once(argparse.Action):
    """Stores a flag's value, and refuses a second one, which would replace the first unseen."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        args: argparse.Namespace,
        value: Any,
        flag: Any = None,
    ) -> None:
        """The same value may be given again."""
        if vars(args).setdefault("given", {}).setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, as {args.given[self.dest]} and as {value}")
        setattr(args, self.dest, value)


def make_parser() -> argparse.ArgumentParser:
    """Without a command, the main job runs."""
    parser = argparse.ArgumentParser(
        prog="tcvbm",
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"examples:\n{GENERATING.splitlines()[0]}\n{TRAINING}",
        description="Time-Correlated Video Bridge Matching. With --config: trains or resumes,\n"
        "scores the model and draws samples. --config.KEY=VALUE overrides a key.",
    )
    parser.register("action", None, Once)
    parser.set_defaults(command="train")
    parser.add_argument("--config", metavar="FILE[:PRESET]", help="such as configs/i2v.py:smoke")
    parser.add_argument("--workdir", type=Path, help="the run folder (default: under runs/)")
    parser.add_argument("--coordinator", metavar="ADDRESS:PORT", help="of the first of many hosts")
    parser.add_argument("--hosts", type=int, default=1, help="how many hosts there are")
    parser.add_argument("--host", type=int, default=0, help="which of them this is, from 0")
    commands = parser.add_subparsers(title="other commands", metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        sub.register("action", None, Once)
        sub.set_defaults(command=name)
        return sub

    def sampling_command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = command(name, purpose)
        sub.add_argument("--detail", type=float, help="from 0, the mean, to 1, a full sample")
        sub.add_argument("--steps", type=int, help="sampling steps")
        sub.add_argument("--sampler", help="ancestral, implicit[:ETA] or multistep[:ETA]")
        sub.add_argument("--seed", type=int, help="of the sampling noise")
        return sub

    sub = sampling_command("generate", "Upscale, interpolate or animate a file.")
    sub.formatter_class, sub.epilog = parser.formatter_class, f"examples:\n{GENERATING}"
    sub.add_argument("--model", action="append", help=f"{MODEL}; once for each task, if at all")
    sub.add_argument("--input", type=Path, action="append", required=True, metavar="PATH",
                     help="a video, an image or a folder; or two images")  # fmt: skip
    sub.add_argument("--output", type=Path, required=True, metavar="PATH",
                     help="such as out.mp4; without an extension, a folder")  # fmt: skip
    sub.add_argument("--scale", type=float, help="enlarges from 1 to 4 times")
    sub.add_argument("--size", help="or enlarges to a size, such as 1920x1080 or 1080p")
    sub.add_argument("--fps", help="a new frame rate, such as 60 or 30000/1001")
    sub.add_argument("--factor", help="or a multiple of the old one, such as 2 or 2.5")
    sub.add_argument("--slow", help="slow motion: so many times as long")
    sub.add_argument("--start", metavar="TIME", help="of the part to take, such as 83 or 1:23")
    sub.add_argument("--end", metavar="TIME", help="of that part")
    sub.add_argument("--frames", type=int, help="the length of a clip made from images")
    sub.add_argument("--samples", type=int, default=1, help="how many results to draw")
    sub.add_argument("--tile", type=int, help="the side of a tile; smaller needs less memory")
    sub.add_argument("--crf", type=int, help="the encoder's quality, from 1, the best, to 51")
    sub.add_argument("--codec", help="h264, hevc, vp9, av1, prores, ffv1 or mpeg4")
    sub.add_argument("--compare", action="store_true", help="before and after, side by side")
    sub.add_argument("--overwrite", action="store_true", help="replace an existing output")

    sub = sampling_command("evaluate", "Score a model on clips that it has not trained on.")
    sub.add_argument("--model", required=True, help=MODEL)
    sub.add_argument("--data", help="videos, an array or tfds:moving_mnist (default: its own)")
    sub.add_argument("--inputs", help="for a model of pairs: what is given for --data")
    sub.add_argument("--samples", type=int, help="a clip; several give the CRPS and the spread")
    sub.add_argument("--layout", help="the order of the file's axes, such as TNHW")
    sub.add_argument("--clips", type=int, help="default: 500 with --data, else eval.clips")
    sub.add_argument("--metrics", help="some of psnr,ssim,lpips,lpips_vgg,fvd,rmse,mae")
    sub.add_argument("--output", type=Path, metavar="FILE.json", help="where to keep the scores")

    sub = command("compare", "Write tables and a page that set finished runs side by side.")
    sub.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR")
    sub.add_argument("--output", type=Path, required=True, metavar="DIR")

    sub = command("sweep", "Run the paper's tables. --config.KEY=VALUE applies to every run.")
    sub.add_argument("--tables", default="1-3", help="such as 1-3,13 (default: 1-3)")
    sub.add_argument("--preset", default="", help="smoke, quick, full or paper")
    sub.add_argument("--seeds", type=int, help="runs a row (default: as in the paper)")
    sub.add_argument("--metrics", default="psnr,ssim,lpips,fvd", help="default: all four")
    sub.add_argument("--output", type=Path, default=Path("runs/sweep"), metavar="DIR")
    sub.add_argument("--dry-run", action="store_true", help="list the runs and their cost")

    command("check", "Check that this GPU agrees with the CPU, and time it.")

    sub = command("weights", "Put the networks of LPIPS and FVD in $TCVBM_WEIGHTS.")
    sub.add_argument("--networks", default="alex,i3d", help="some of alex,vgg,i3d to download")
    sub.add_argument("--from", dest="files", type=Path, action="append", metavar="FILE",
                     help="convert this file instead")  # fmt: skip
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The flags, with each --config.KEY=VALUE gathered in `overrides`."""
    parser, overrides, rest, words = make_parser(), dict[str, str](), [], iter(argv)
    for word in words:
        if word.startswith(OVERRIDE):
            key, equals, value = word.removeprefix(OVERRIDE).partition("=")
            value = value if equals else next(words, "")
            if overrides.setdefault(key, value) != value:
                parser.error(f"{OVERRIDE}{key} is given twice, as {overrides[key]} and as {value}")
        else:
            rest.append(word)
    args = parser.parse_args(rest, argparse.Namespace(overrides=overrides))
    if (args.command == "train") != bool(args.config):
        parser.error("give either --config, such as --config=configs/i2v.py, or a command")
    if overrides and args.command not in ("train", "sweep"):
        parser.error(f"{args.command} takes no --config.KEY flags")
    if not 0 <= args.host < args.hosts or (args.hosts > 1 and not args.coordinator):
        parser.error("many hosts need --coordinator, and a --host from 0 to --hosts minus 1")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command. A mistake of the user's ends in one message and the exit code 1."""
    args = parse(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("SVT_LOG", "1")  # The AV1 encoder prints errors alone.
    from tcvbm_jax.commands import dispatch

    try:
        dispatch.run(args)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def start() -> int:
    """`main`, for a process that does nothing else.

    Large buffers come from the kernel several times as fast in huge pages. glibc asks for those
    only if it is told before the process starts, so the process starts again.
    """
    words = sys.argv[1:]
    alone = words and sys.orig_argv[-len(words) :] == words  # As it is not in a notebook.
    if alone and sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        huge = {"GLIBC_TUNABLES": TUNABLES}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | huge)
    gc.disable()  # While JAX is imported.
    try:
        return main()
    finally:
        gc.freeze()  # Python would go over all that is left before it exits.


if __name__ == "__main__":
    sys.exit(start())
