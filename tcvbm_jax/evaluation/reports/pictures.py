"""Samples as a contact sheet and as an animation: input, output and truth."""

import io

import numpy as np
from einops import rearrange
from PIL import Image, ImageDraw
from PIL.Image import Resampling

from tcvbm_jax.evaluation.scoring import Samples
from tcvbm_jax.support import fields, pixels
from tcvbm_jax.tasks.task import Task

CLIPS = 8
BLANK, BORDER = 38, 96  # The greys of a frame that is not given, and of the lines.
ROWS = ("given", "model", "truth")
SCREEN, SIDES = (1600, 900), (64, 280)  # The most that a sheet takes, and the range of its tiles.
LEFT, TOP, GAP = 44, 14, 6


def sheet(task: Task, samples: Samples) -> bytes:
    """A PNG with three rows a clip, and time running to the right. It shows what fits a screen."""
    tiles = _tiles(task, samples)
    zoom = np.clip(max(tiles.shape[3:5]), *SIDES) / max(tiles.shape[3:5])
    height, width = (max(round(zoom * side), 12) for side in tiles.shape[3:5])
    tall, count = len(ROWS) * (height + 1) + GAP, tiles.shape[2]
    clips = tiles[: (SCREEN[1] - TOP) // tall]
    frames = np.linspace(0, count - 1, min(count, (SCREEN[0] - LEFT) // (width + 1))).round()
    page = Image.new("RGB", (LEFT + len(frames) * (width + 1), TOP + len(clips) * tall), "white")
    draw, kernel = ImageDraw.Draw(page), Resampling.NEAREST if zoom > 1 else Resampling.LANCZOS
    for clip, row, column in np.ndindex(len(clips), len(ROWS), len(frames)):
        x, y = LEFT + column * (width + 1), TOP + clip * tall + row * (height + 1)
        frame = int(frames[column])
        page.paste(Image.fromarray(clips[clip, row, frame]).resize((width, height), kernel), (x, y))
        if not column:
            draw.text((2, y + height // 2 - 6), ROWS[row], "black")
        if not clip and not row:
            draw.text((x + 1, 1), f"frame {frame}", "black")
    return _encode([page], "PNG")


def animation(task: Task, samples: Samples) -> bytes:
    """A GIF with a column a clip."""
    margins = [(0, 0)] * 3 + [(0, 1), (0, 1), (0, 0)]
    tiles = np.pad(_tiles(task, samples), margins, constant_values=BORDER)
    frames = map(Image.fromarray, rearrange(tiles, "b kind t h w c -> t (kind h) (b w) c"))
    return _encode(list(frames), "GIF", save_all=True, duration=150, loop=0)


def _tiles(task: Task, samples: Samples) -> np.ndarray:
    """uint8 [clips, 3, frames, H, W, 3]. A field's first channel gets a colour map."""
    truth = samples.truth[:CLIPS]

    def picture(clips: np.ndarray) -> np.ndarray:
        if samples.is_field:
            scale = truth if clips.shape[-1] == truth.shape[-1] else clips
            return fields.coloured(clips, np.nanmin(scale[..., 0]), np.nanmax(scale[..., 0]))
        return pixels.to_bytes(clips if clips.shape[-1] == 3 else clips[..., :1].repeat(3, -1))

    given, made, truth_shown = (picture(x[:CLIPS]) for x in (samples.given, samples.made, truth))
    scale = truth.shape[2] // given.shape[2]
    shown = given.repeat(scale, 2).repeat(scale, 3)
    if shown.shape != made.shape:
        shown = task.assemble(shown, np.full_like(made[:, task.generated], BLANK))
    return np.stack([shown, made, truth_shown], 1)


def _encode(frames: list[Image.Image], kind: str, **options: object) -> bytes:
    file = io.BytesIO()
    frames[0].save(file, kind, append_images=frames[1:], **options)
    return file.getvalue()
