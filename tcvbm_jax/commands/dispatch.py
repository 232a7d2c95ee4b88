"""What each command does with its flags. Each imports only what it needs."""

import argparse
import inspect
import logging
import signal
import sys
import threading
from pathlib import Path

import jax
from tqdm import tqdm

from tcvbm_jax.config.loading import get_config, run_name
from tcvbm_jax.config.resolution import overridden
from tcvbm_jax.support import runtime
from tcvbm_jax.support.devices import is_first_host, on_first_host
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import check_writable, write_json

log = logging.getLogger("tcvbm_jax")

ONE_FRAME = 200_000_000  # Bytes that an interpolator works in at 360p. More would pile up.


def run(args: argparse.Namespace) -> None:
    """Prepares the process, and runs the command."""
    runtime.keep_freed_memory(_largest_kept(args) if args.command == "generate" else None)
    runtime.collect_garbage_seldom()
    if args.hosts > 1:
        runtime.join_hosts(args.coordinator, args.hosts, args.host)
    runtime.cache_compilations()
    runtime.quieten_orbax()
    tqdm.set_lock(threading.RLock())  # Its own lock starts a process.
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    log.setLevel(logging.INFO if is_first_host() else logging.ERROR)
    COMMANDS[args.command](args)


def _largest_kept(args: argparse.Namespace) -> int:
    """An interpolator clears all its working memory for each frame, an upscaler for a window."""
    retimes = (args.factor or args.fps or args.slow) and not (args.scale or args.size)
    return ONE_FRAME if retimes else runtime.LARGE


def _train(args: argparse.Namespace) -> None:
    config = get_config(args.config, args.overrides)
    workdir = args.workdir or Path("runs") / run_name(config)
    log.info(
        "Preset %s: %s with %s and the network %s on %d %s device(s), in %s.",
        config.preset, config.task.name, config.method, config.network.name, jax.device_count(),
        jax.default_backend().upper(), workdir,
    )  # fmt: skip
    runtime.warn_of_unused_gpu()
    from tcvbm_jax.commands.train import train

    train(config, workdir)


def _generate(args: argparse.Namespace) -> None:
    from tcvbm_jax.commands.generate import generate

    runtime.warn_of_unused_gpu()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that we tidy up.
    names = inspect.getfullargspec(generate).kwonlyargs
    options = {name: value for name in names if (value := getattr(args, name)) is not None}
    paths = generate(args.model, args.input, args.output, **options)
    log.info("Wrote %s.", ", ".join(map(str, paths)))


def _evaluate(args: argparse.Namespace) -> None:
    from tcvbm_jax.config.validation import validate
    from tcvbm_jax.data import open_source
    from tcvbm_jax.evaluation import scoring
    from tcvbm_jax.evaluation.reports.summary import summary
    from tcvbm_jax.model.storage import load

    runtime.warn_of_unused_gpu()
    model = load(args.model)
    fresh = {} if args.data is None else {"data.layout": "", "eval.clips": 500}
    flags = {
        "data.path": args.data,
        "data.inputs": args.inputs,
        "data.layout": args.layout,
        "eval.samples": args.samples,
        "eval.clips": args.clips,
        "eval.metrics": args.metrics,
        "seed": args.seed,
    }
    if model.config.data.inputs and (args.data is None) != (args.inputs is None):
        raise InputError("Give both --inputs and --data, or neither.")
    given = {key: value for key, value in flags.items() if value is not None}
    config = overridden(model.config, fresh | given)
    validate(config)
    scoring.check_weights(config.eval.metrics)
    if args.output:
        if args.output.suffix != ".json" or args.output.name == "config.json":
            raise InputError(f"--output must be a .json file of its own, not {args.output}.")
        on_first_host(lambda: check_writable(args.output.parent))
    source = open_source(**config.data.to_dict(), seed=config.seed)
    sampling = model.sampling(args.steps, args.sampler, args.detail)
    scores, _ = scoring.evaluate(
        model,
        source,
        config.eval.clips,
        config.eval.metrics,
        config.seed,
        sampling,
        config.eval.samples,
    )
    log.info("%s", summary(scores, model.task))
    if args.output:
        on_first_host(lambda: write_json(args.output, scores))


def _compare(args: argparse.Namespace) -> None:
    from tcvbm_jax.evaluation.reports import comparison, pages

    log.info("Wrote %s.", pages.write(comparison.by_task(args.runs), args.output))


def _sweep(args: argparse.Namespace) -> None:
    from tcvbm_jax.commands import sweep

    overrides = {"eval.metrics": args.metrics, **args.overrides}
    plan = sweep.plan(args.tables, args.preset, args.seeds, overrides, args.output)
    log.info("%s", sweep.listing(plan))
    runtime.warn_of_unused_gpu()
    if not args.dry_run:
        log.info("Wrote %s.", sweep.execute(plan, args.output))


def _check(_: argparse.Namespace) -> None:
    from tcvbm_jax.commands.check import check

    runtime.warn_of_unused_gpu()
    check()


def _weights(args: argparse.Namespace) -> None:
    from tcvbm_jax.evaluation.metrics import fetch

    networks = args.networks.replace(",", " ").split()
    for path in map(fetch.convert, args.files) if args.files else map(fetch.fetch, networks):
        log.info("%s is ready.", path)


COMMANDS = {
    "train": _train,
    "generate": _generate,
    "evaluate": _evaluate,
    "compare": _compare,
    "sweep": _sweep,
    "check": _check,
    "weights": _weights,
}
