"""Two folders of videos with matching names as a source, with the inputs' channels first."""

import hashlib
from pathlib import Path

import numpy as np

from tcvbm_jax.data.footage import Footage, Window
from tcvbm_jax.data.frame_cache import Entry, digest_of
from tcvbm_jax.media.colours import Holds, fitted
from tcvbm_jax.media.reading import find_videos, first_few, open_video
from tcvbm_jax.media.video import Video
from tcvbm_jax.support.errors import InputError


class PairedFootage(Footage):
    """Both sides get the same crop, pan and turn. Colours and the way of time stay as they are."""

    def __init__(
        self,
        inputs: str,
        path: str,
        frames: int,
        seed: int,
        crop: int,
        augment: bool,
        cache_gb: float,
    ) -> None:
        partners = _partners(Path(inputs).expanduser(), Path(path).expanduser())
        super().__init__(path, frames, seed, crop, augment, 0.0, cache_gb / 2)
        entries = {shot.entry.digest: shot.entry for shot in self._shots}
        self._twins = {
            digest: Entry(video := partners[x.video.path], digest_of(video.path), x.stretches)
            for digest, x in entries.items()
        }
        self.outputs, self._inputs = self.shape[3], max(x.shape[2] for x in partners.values())
        self.shape = (*self.shape[:3], self._inputs + self.outputs)
        contents = repr([self.fingerprint, *(x.digest for x in self._twins.values())])
        self.fingerprint = hashlib.sha256(contents.encode()).hexdigest()

    def _flips(self, rng: np.random.Generator) -> tuple[int, ...]:
        return tuple(1 + np.flatnonzero(rng.integers(2, size=2)))

    def _crop(self, window: Window, pan: np.ndarray | float = 0.0) -> np.ndarray:
        window, shot = window._replace(zoom=1), window.shot  # Reducing would hide noise and blur.
        twin = window._replace(shot=shot._replace(entry=self._twins[shot.entry.digest]))
        sides = self._cut(twin, pan, self._inputs), self._cut(window, pan, self.outputs)
        return np.concatenate(sides, -1)


def _partners(inputs: Path, targets: Path) -> dict[Path, Video]:
    """The input for each target. Names match without their extensions."""

    def by_name(root: Path) -> dict[Path, Path]:
        if not root.exists():
            raise InputError(f"The data {root} does not exist.")
        found, names = find_videos(root), dict[Path, Path]()
        for path in found:
            name = path.relative_to(root)
            name = name.with_suffix("") if path.is_file() and name.name else name
            if names.setdefault(name, path) != path:
                raise InputError(
                    f"{names[name]} and {path} have one name, so neither can be paired."
                )
        return names

    given, wanted = by_name(inputs), by_name(targets)
    if alone := sorted(str((given | wanted)[name]) for name in given.keys() ^ wanted.keys()):
        raise InputError(f"These have no partner of the same name: {first_few(alone)}.")
    partners = {}
    for name, path in wanted.items():
        pair = [fitted(open_video(x), Holds()) for x in (given[name], path)]
        sizes = [f"{x.count} frames of {x.shape[1]}x{x.shape[0]}" for x in pair]
        if sizes[0] != sizes[1]:
            raise InputError(f"{given[name]} has {sizes[0]}, but {path} has {sizes[1]}.")
        partners[path] = pair[0]
    return partners
