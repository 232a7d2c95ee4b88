"""From files to a finished file: what `tcvbm generate` does."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import jax

from tcvbm_jax.inference.batches import run_all, videos_in
from tcvbm_jax.inference.job import Job
from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.request import Request, check_ranges, part_of, ratio
from tcvbm_jax.media.formats import Encoder
from tcvbm_jax.model.model import Model
from tcvbm_jax.model.storage import load
from tcvbm_jax.support.errors import InputError

log = logging.getLogger(__name__)

type File = str | os.PathLike[str]
type Models = Model | File | Sequence[Model | File] | None

UPSCALER, INTERPOLATOR = "video-vsr", "video-interp"


def generate(
    model: Models,
    inputs: File | Sequence[File],
    output: File,
    *,
    scale: float | None = None,
    size: str | None = None,
    detail: float | None = None,
    fps: float | str | None = None,
    factor: float | str | None = None,
    slow: float | str | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    frames: int | None = None,
    samples: int = 1,
    steps: int | None = None,
    sampler: str | None = None,
    seed: int = 0,
    tile: int | None = None,
    crf: int | None = None,
    codec: str | None = None,
    compare: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Applies a model to a file of any length and size, and returns the paths that it wrote.

    Args:
        model: A model, or what `tc.load` takes, or a list with one for each task. What the
            options need beyond that, video-vsr and video-interp do, so it may be None.
        inputs: A video, an image or a folder of frames; two images to fill in between; or a
            folder of videos.
        output: Its extension picks the format. Without one, it is a folder: of PNG frames, or
            of videos if the input is one.
        scale: Super-resolution enlarges this many times: from 1 up to the model's own factor.
        size: Or it fits the picture within "1920x1080", or to a shorter side such as "1080p".
        detail: From 0, the mean, to 1, a full sample.
        fps: Interpolation gives this frame rate, such as 60 or "30000/1001".
        factor: Or it multiplies the frame rate by this.
        slow: Interpolation makes the video this many times as long, with its sound.
        start: Where the part that is wanted starts, in seconds or as "1:23".
        end: Where it ends.
        frames: The length of the clip that is made from one image or from two.
        samples: How many results to draw. Several are numbered: out-1.mp4, out-2.mp4.
        steps: The number of sampling steps.
        sampler: As in `tc.sample`.
        seed: Of the sampling noise.
        tile: The side of the tiles, in pixels of the output, if not what suits the device.
        crf: The encoder's quality, from 1, the best, to 51.
        codec: h264, hevc, vp9, av1, prores, ffv1 or mpeg4, if not what suits the video.
        compare: Whether the input is shown to the left of the result.
        overwrite: Whether an existing output may be replaced.
    """
    check_ranges(frames=frames, samples=samples, seed=seed, tile=tile)
    if fps is not None and factor is not None:
        raise InputError("Give --fps or --factor, not both.")
    pace = ratio("fps", fps), ratio("factor", factor), ratio("slow", slow)
    request, part = Request(scale, size, *pace, frames), part_of(start, end)
    files = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources, path = [Path(file).expanduser() for file in files], Path(output).expanduser()
    painters = {
        stream: Painter(x, jax.random.key(seed), x.sampling(steps, sampler, detail), tile)
        for stream, x in _chosen(model, request, len(sources)).items()
    }
    if samples > 1 and all(painter.sampling.is_mean for painter in painters.values()):
        log.warning("One step, or no detail, gives the mean, so the samples will be alike.")

    def job(sources: list[Path], path: Path, index: int) -> Job:
        numbered = path.parent / f"{path.stem}-{index + 1}{path.suffix}"
        folded = {stream: painter.folded(index) for stream, painter in painters.items()}
        target = numbered if samples > 1 else path
        return Job(folded, request, part, Encoder(codec, crf), compare, sources, target)

    many = videos_in(sources[0], path) if len(sources) == 1 else {}
    pairs = [([source], target) for source, target in many.items()] or [(sources, path)]
    jobs = [job(*pair, index) for pair in pairs for index in range(samples)]
    run_all(jobs, path, overwrite, tolerant=bool(many))
    return [job.target for job in jobs]


def _chosen(given: Models, request: Request, inputs: int) -> dict[str, Model]:
    """The models of a job, by their task's `stream`."""
    names = [given] if isinstance(given, Model | str | os.PathLike) else list(given or ())
    loaded = [name if isinstance(name, Model) else load(name) for name in names]
    models = {model.task.stream: model for model in loaded}
    if len(models) < len(loaded) or ("onward" in models and len(models) > 1):
        raise InputError("Give one --model, or one that upscales and one that interpolates.")
    if "onward" in models:
        if request.resizes:
            raise InputError("Image-to-video takes no --scale or --size.")
        return models
    retimes = request.fps or request.slow or (not models and (request.factor or inputs == 2))
    if retimes and "between" not in models:
        models["between"] = load(INTERPOLATOR)
    if request.resizes and "windows" not in models:
        models["windows"] = load(UPSCALER)
    if not models:
        raise InputError("Give --scale, --size, --fps, --factor or --slow, or a --model.")
    if "between" not in models and request.factor not in (None, models["windows"].task.enlargement):
        raise InputError(
            "This model keeps the number of frames. For another size, give --scale. For --factor, "
            f"add --model={INTERPOLATOR}."
        )
    return models
