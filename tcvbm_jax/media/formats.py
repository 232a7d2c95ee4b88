"""The formats that we write, and what each can hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tcvbm_jax.media.colours import Holds
from tcvbm_jax.media.video import Video
from tcvbm_jax.support.errors import InputError, choose

MOST_CRF = 51
TAGGED, DEEP = Holds(tags=True), Holds(deep=True, tags=True)


class Codec(NamedTuple):
    """Those for everyday video do not look ahead, so an encoder holds few frames."""

    name: str
    options: Mapping[str, str] = {}
    pixel_format: str = ""  # With none, it takes frames as they are.
    holds: Holds = Holds()
    even_from: int = 0  # It needs even sides, of at least this many pixels, to be safe.


_LIVE = {"preset": "veryfast", "tune": "zerolatency"}
H264 = Codec("libx264", {"crf": "16", **_LIVE}, "yuv420p", TAGGED, 2)
HEVC = Codec("libx265", {"crf": "14", **_LIVE}, "yuv420p10le", DEEP, 66)
_VP9 = {"crf": "16", "b": "0", "deadline": "realtime", "cpu-used": "6", "lag-in-frames": "0"}
VP9 = Codec("libvpx-vp9", _VP9, "yuv420p", TAGGED)
CLEAR_VP9 = VP9._replace(pixel_format="yuva420p", holds=Holds(alpha=True, tags=True))
AV1 = Codec("libsvtav1", {"crf": "12", "preset": "8"}, "yuv420p10le", DEEP)
PRORES = Codec("prores_ks", {"profile": "4444"}, "yuva444p10le", Holds(True, True, True))
FFV1 = PRORES._replace(name="ffv1", options={})
MPEG4 = Codec("mpeg4", {"qmin": "2", "qmax": "2"}, "yuv420p")
GIF = Codec("gif", {}, "pal8", Holds(alpha=True))
PNGS = (
    Codec("apng", holds=Holds(alpha=True, profile=True)),
    Codec("apng", holds=Holds(True, True, True, True)),
)


NAMES = {
    "h264": "libx264",
    "hevc": "libx265",
    "h265": "libx265",
    "vp9": "libvpx-vp9",
    "av1": "libsvtav1",
    "prores": "prores_ks",
    "ffv1": "ffv1",
    "mpeg4": "mpeg4",
}


class Encoder(NamedTuple):
    """The user's choices. None is what suits the video."""

    codec: str | None = None
    crf: int | None = None


class Format(NamedTuple):
    """A file format, and what goes into it."""

    name: str
    codecs: tuple[Codec, ...]  # The first that loses least is taken.
    sound: str = ""  # The encoder. Pictures have none.
    copied: tuple[str, ...] = ()  # Sound and subtitles that need no encoding again.
    subtitles: str = ""  # The encoder for text. With it come chapters.

    def codec(self, video: Video) -> Codec:
        """What suits the video's size, and keeps its transparency, and then its depth."""
        *sides, channels = video.shape
        fitting = [
            codec
            for codec in self.codecs
            if not codec.even_from or all(x % 2 == 0 and x >= codec.even_from for x in sides)
        ]
        if not fitting:
            raise InputError(
                f"That --codec needs even sides of at least {self.codecs[0].even_from} pixels, but "
                f"the result is {sides[1]}x{sides[0]}."
            )
        return max(
            fitting, key=lambda x: (x.holds.alpha and channels == 4, x.holds.deep and video.deep)
        )


_MATROSKA = (
    *("aac", "ac3", "alac", "dts", "eac3", "flac", "mp2", "mp3", "opus", "truehd", "vorbis"),
    *("pcm_f32le", "pcm_s16be", "pcm_s16le", "pcm_s24be", "pcm_s24le", "pcm_s32le"),
    *("ass", "dvb_subtitle", "dvd_subtitle", "hdmv_pgs_subtitle", "subrip", "webvtt"),
)
JPEG = Format("jpeg", (Codec("", holds=Holds(profile=True)),))
FOLDER = Format("folder", PNGS)
FORMATS = {
    ".mp4": Format("mp4", (H264, VP9, HEVC, AV1), "aac", ("aac",), "mov_text"),
    ".mov": Format("mov", (H264, MPEG4, HEVC, PRORES), "aac", ("aac",), "mov_text"),
    ".mkv": Format("matroska", (H264, VP9, HEVC, AV1, CLEAR_VP9, FFV1), "flac", _MATROSKA, "ass"),
    ".webm": Format("webm", (VP9, AV1, CLEAR_VP9), "libopus", ("opus", "vorbis"), "webvtt"),
    ".avi": Format("avi", (MPEG4,), "pcm_s16le"),
    ".gif": Format("gif", (GIF,)),
    ".png": Format("apng", PNGS),
    ".jpg": JPEG,
    ".jpeg": JPEG,
    ".npy": Format("npy", (Codec(""),)),
}


def format_of(path: Path, encoder: Encoder = Encoder()) -> Format:  # noqa: B008
    """The format that a name asks for, with only the codecs that the user allows."""
    what = f"The extension of {path}, unless it has none and is a folder of frames,"
    kind = choose(FORMATS, path.suffix.lower(), what) if path.suffix else FOLDER
    codecs = kind.codecs
    if encoder != Encoder() and not kind.sound:
        raise InputError(f"--codec and --crf are for video files such as .mp4, not for {path}.")
    if encoder.codec is not None:
        held = {key: name for key, name in NAMES.items() if name in (x.name for x in codecs)}
        name = choose(held, encoder.codec.lower(), f"For {path.suffix}, --codec")
        codecs = tuple(codec for codec in codecs if codec.name == name)
        if name in (HEVC.name, AV1.name):  # More players take them in 8 bits.
            codecs = (codecs[0]._replace(pixel_format="yuv420p", holds=TAGGED), *codecs)
    if encoder.crf is not None:
        if not 1 <= encoder.crf <= MOST_CRF:
            raise InputError(f"--crf must be from 1 to {MOST_CRF}, but is {encoder.crf}.")
        crf = {"crf": str(encoder.crf)}
        codecs = tuple(
            x._replace(options={**x.options, **crf}) for x in codecs if "crf" in x.options
        )
        if not codecs:
            raise InputError(f"The codec of {path} has a fixed quality, and takes no --crf.")
    return kind._replace(codecs=codecs)
