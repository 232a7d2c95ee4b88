"""Photographs under made-up motion, as training clips."""

import hashlib
import os
import string
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from tcvbm_jax.data.footage import recoloured
from tcvbm_jax.data.frame_cache import digest_of
from tcvbm_jax.data.source import Source
from tcvbm_jax.media.colours import Holds, fitted
from tcvbm_jax.media.images import STILLS, read_picture
from tcvbm_jax.media.video import to_image
from tcvbm_jax.support.errors import InputError

SLOWEST, FARTHEST = 0.3, 128  # Pixels a frame, and pixels in a clip.
STEADY = 4  # Clips this short do not shake: nothing in them could tell where a frame was.
TURN = 0.004  # Radians a frame, and the share by which the size changes.
STILL, LAYERED = 0.1, 0.7  # The shares of clips with no motion, and with a second layer in front.
THIN, FIXED = 0.3, 0.1  # Of those layers: lines such as poles, and those that stand like a logo.
SMEARED, LETTERED = 0.5, 0.08  # The shares of short clips with motion blur, and with subtitles.
MAX_ZOOM = 2.5  # The most that a photograph is reduced, unless it is larger than LARGEST.
LARGEST = 1024
FINER = 2  # Frames are drawn from a copy this many times as large, so that each is as sharp.
MARGIN = 1.5  # The side of that copy, in crops, which leaves room to move.
STREAM = 1  # Keeps these draws apart from those of the videos.


class WithPhotos(Source):
    """Replaces a share of another source's training clips. Validation stays that source's."""

    def __init__(
        self, source: Source, folder: str, share: float, recolour: float, seed: int
    ) -> None:
        root = Path(folder).expanduser()
        found = (x for x in sorted(root.rglob("*")) if x.suffix.lower() in STILLS)
        self._files = [x for x in found if f"{os.sep}." not in f"{os.sep}{x.relative_to(root)}"]
        if not self._files:
            raise InputError(f"data.photos is {folder}, which is not a folder with images in it.")
        contents = repr([source.fingerprint, *map(digest_of, self._files)])
        self.fingerprint = hashlib.sha256(contents.encode()).hexdigest()
        self.name, self.shape = source.name, source.shape
        self._source, self._share, self._recolour, self._seed = source, share, recolour, seed

    def training(self, first: int, count: int) -> np.ndarray:
        """Each clip has a generator of its own."""
        return np.stack([self._clip(index) for index in range(first, first + count)])

    def trained_on(self) -> np.ndarray:
        """Photographs are never scored, so they need no hash."""
        return self._source.trained_on()

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """Those of the other source."""
        return self._source.unseen(count, trained_on)

    def others(self, count: int, trained_on: np.ndarray) -> tuple[np.ndarray, str] | None:
        """Those of the other source."""
        return self._source.others(count, trained_on)

    def _clip(self, index: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, index, STREAM])
        if rng.random() >= self._share:
            return self._source.training(index, 1)[0]
        pace = float(rng.random() >= STILL)
        frames = self._moving(self._region(rng), pace, rng)
        if rng.random() < LAYERED:
            front = self._region(rng)
            front.putalpha(_blobs(front.size, rng))
            pace *= rng.random() >= FIXED
            for frame, layer in zip(frames, self._moving(front, pace, rng), strict=True):
                frame.paste(layer, mask=layer)
        if len(frames) <= STEADY and rng.random() < LETTERED:
            _letter(frames, rng)
        mode = "RGB" if self.shape[3] == 3 else "L"
        clip = np.stack([np.atleast_3d(np.asarray(frame.convert(mode))) for frame in frames])
        return recoloured(clip, rng) if rng.random() < self._recolour else clip

    def _region(self, rng: np.random.Generator) -> Image.Image:
        """A random square of a random photograph, reduced, flipped and then made FINER."""
        photo = fitted(read_picture(self._files[rng.integers(len(self._files))]), Holds())
        pixels = next(photo.frames()).pixels
        side, shorter = round(MARGIN * self.shape[1]), min(pixels.shape[:2])
        zoom = np.clip(shorter / side, 1, MAX_ZOOM) ** rng.random() * max(1, shorter / LARGEST)
        missing = [(0, max(0, round(side * zoom) - size)) for size in pixels.shape[:2]]
        pixels = np.pad(pixels, [*missing, (0, 0)], "symmetric")
        y, x = (rng.integers(size - round(side * zoom) + 1) for size in pixels.shape[:2])
        square = pixels[y : y + round(side * zoom), x : x + round(side * zoom)]
        square = np.rot90(square[:: rng.choice([-1, 1])], rng.integers(4))
        image = to_image(square).convert("RGB").resize((side, side), Image.Resampling.LANCZOS)
        return image.resize((FINER * side, FINER * side), Image.Resampling.LANCZOS)

    def _moving(
        self, image: Image.Image, pace: float, rng: np.random.Generator
    ) -> list[Image.Image]:
        """Frames that pan, shake, turn and zoom over the middle of `image`."""
        count, side = self.shape[:2]
        speed = pace * SLOWEST * (FARTHEST / count / SLOWEST) ** rng.random()
        velocity = speed * np.exp(2j * np.pi * rng.random())
        shake = (count > STEADY) * rng.random() / 3
        jolts = speed * shake * (rng.normal(size=(count, 2)) @ [1, 1j])
        places = np.cumsum(velocity + jolts)
        room = (MARGIN - 1.1) * side / 2
        places = (places - places.mean()) * min(1, room / (abs(places - places.mean()).max() + 1))
        turning = pace * TURN * rng.random() * complex(*rng.normal(size=2))
        if count <= STEADY and rng.random() < SMEARED:
            image = _smeared(image, FINER * rng.random() / 2 * (places[1] - places[0]))
        frames = []
        for time, place in enumerate(places):
            axis = FINER * np.exp(turning * (time - count / 2))
            corner = (1 + 1j) * (image.width - axis * side) / 2 + FINER * place
            matrix = (axis.real, -axis.imag, corner.real, axis.imag, axis.real, corner.imag)
            size, smooth = (side, side), Image.Resampling.BICUBIC
            frames.append(image.transform(size, Image.Transform.AFFINE, matrix, smooth))
        return frames


def _blobs(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """A mask of a few rounded shapes, or of their outlines, with sharp edges."""
    coarse = Image.fromarray(rng.normal(-0.4, 1, (rng.integers(3, 9),) * 2).astype(np.float32))
    field = np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))
    if rng.random() < THIN:
        field = rng.uniform(0.03, 0.15) - abs(field)
    return Image.fromarray(np.clip(128 + 8000 * field, 0, 255).astype(np.uint8))


def _smeared(image: Image.Image, way: complex) -> Image.Image:
    """As a shutter sees it that is open while it goes that far, across and down."""
    import cv2

    line, radius = np.linspace(-way / 2, way / 2, 65), int(abs(way) / 2) + 1
    kernel = np.histogram2d(line.imag, line.real, [np.arange(-radius, radius + 2) - 0.5] * 2)[0]
    return Image.fromarray(cv2.filter2D(np.asarray(image), -1, kernel / len(line)))


def _letter(frames: list[Image.Image], rng: np.random.Generator) -> None:
    """Writes the same random letters on each frame."""
    text = "".join(rng.choice(list(string.ascii_letters + " " * 9), 40))
    place, colour = (0, rng.random() * frames[0].height), (int(rng.integers(200, 256)),) * 3
    style: dict[str, Any] = {"font_size": rng.uniform(10, 48), "stroke_width": int(rng.integers(3))}
    for frame in frames:
        ImageDraw.Draw(frame).text(place, text, colour, stroke_fill="black", **style)
