"""FFmpeg's demuxers and filters, through PyAV."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av.filter
from av.video.reformatter import Interpolation

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

EXACT_COLOURS = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
LANCZOS = Interpolation.LANCZOS | Interpolation.ACCURATE_RND
LEFT = 1  # Where players take the colour samples of 4:2:0 to lie.
LISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sap", "sdp", "vobsub"}  # Of other files.
TEXT = {"adf", "bin", "idf", "tty", "xbin"}  # These would draw any text file as a video.
DEMUXERS = ",".join(av.formats_available - LISTS - TEXT)


@contextlib.contextmanager
def open_container(path: Path) -> Iterator[Any]:
    """FFmpeg gets the bytes of this one file, and no protocol by which to open another."""
    options = {"protocol_whitelist": "none", "format_whitelist": DEMUXERS}
    with reading(path):
        file = path.open("rb")
    with file:
        try:
            container = av.open(file, "r", options=options)
        except (av.FFmpegError, OSError) as error:
            raise InputError(
                f"{path} is not a video or an image: it is a playlist, another kind of file, or "
                "damaged at its start."
            ) from error
        with container:
            yield container


def video_streams(container: Any) -> list[Any]:
    """Those that are no cover picture."""
    cover = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & cover]


def fraction(ratio: Any) -> Fraction:
    """One of PyAV's ratios, which is 0 if it is not known."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def filtered(frames: Iterable[Any], *filters: tuple[str, str]) -> Iterator[Any]:
    """Pictures or sound, all of one form, through a chain of filters with their arguments."""
    graph = None
    for frame in itertools.chain(frames, [None]):
        if graph is None:
            if frame is None:
                return
            graph, sound = av.filter.Graph(), isinstance(frame, av.AudioFrame)
            source = (graph.add_abuffer if sound else graph.add_buffer)(template=frame)
            chain = [*filters, ("abuffersink" if sound else "buffersink", None)]
            graph.link_nodes(source, *itertools.starmap(graph.add, chain)).configure()
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            graph.push(frame)
            while True:
                yield graph.pull()


@contextlib.contextmanager
def complaints() -> Iterator[list[tuple[int, str, str]]]:
    """The errors that FFmpeg logs meanwhile: a demuxer tells in no other way that it skipped."""
    level, skips = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as logged:
            yield logged
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skips)
