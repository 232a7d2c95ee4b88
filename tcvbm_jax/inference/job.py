"""One result, from its input files to its finished file. A job that was stopped goes on."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from tqdm import tqdm

from tcvbm_jax.config.records import versions
from tcvbm_jax.inference.arrays import made_from, write_field
from tcvbm_jax.inference.request import Request
from tcvbm_jax.inference.streams import Painters, beside_source, stream
from tcvbm_jax.media.colours import Holds, fitted
from tcvbm_jax.media.formats import Encoder, Format, format_of
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.media.video import Frame, Video, plain
from tcvbm_jax.media.writing import Resumable, check_output, write_video
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading


@dataclasses.dataclass(frozen=True)
class Job:
    """All that shapes the result."""

    painters: Painters
    request: Request
    part: Part
    encoder: Encoder
    compare: bool
    sources: Sequence[Path]
    target: Path

    def name(self) -> str:
        """The same only for a job that gives the same frames."""
        facts: list[object] = [self.request, self.part, self.encoder, self.compare, versions()]
        digest = hashlib.sha256(str(self.target.resolve()).encode(errors="surrogateescape"))
        for painter in self.painters.values():
            model, key = painter.model, jax.random.key_data(painter.key)
            facts += [painter.sampling, painter.tile, model.config.to_json(), model.passed]
            for leaf in jax.tree.leaves((key, model.params, model.predictor)):
                digest.update(np.asarray(leaf).tobytes())
        for source in self.sources:
            with reading(source):
                files = sorted(source.iterdir()) if source.is_dir() else [source]
                seen = [x for x in files if x == source or not x.name.startswith(".")]
                facts += [(x.resolve(), x.stat().st_size, x.stat().st_mtime_ns) for x in seen]
        digest.update(repr(facts).encode(errors="surrogateescape"))
        return digest.hexdigest()[:32]

    def run(self, overwrite: bool) -> None:
        """Refuses what cannot be done before it makes any frame."""
        kind = format_of(self.target, self.encoder)
        if any(painter.model.predictor.units for painter in self.painters.values()):
            self._run_on_field(kind, overwrite)
            return
        videos = [self._prepared(open_video(source, self.part), kind) for source in self.sources]

        def result(first: int) -> Video:
            made = stream(self.painters, videos, self.request, first)
            return beside_source(made, videos[0], self.request.pace.slow) if self.compare else made

        def rest(first: int) -> Iterator[Frame]:
            options = {"total": whole.count, "initial": first, "unit": "frame", "delay": 0.5}
            with tqdm(desc=self.target.name, **options) as bar:
                for frame in result(first).frames():
                    yield frame
                    bar.update()
                bar.total = bar.n

        whole = result(0)
        check_output(self.target, overwrite, self.sources)
        write_video(whole, self.target, overwrite, kind, Resumable(self.name(), rest))

    def _run_on_field(self, kind: Format, overwrite: bool) -> None:
        (painter, *others), (source, *more) = self.painters.values(), self.sources
        if others or more or self.compare or self.part != Part():
            raise InputError("A model of a field takes one whole array, and works alone.")
        field = made_from(painter, source, self.request)
        check_output(self.target, overwrite, self.sources)
        write_field(field, self.target, overwrite, kind)

    def _prepared(self, video: Video, kind: Format) -> Video:
        """The model sees the picture as it will be shown. A new scene has no known transparency."""
        holds = Holds(*(any(x) for x in zip(*(x.holds for x in kind.codecs), strict=True)))

        def checked(pixels: np.ndarray) -> np.ndarray:
            for painter in self.painters.values():
                painter.model.check_picture(plain(pixels))
            return pixels

        tasks = [painter.model.task for painter in self.painters.values()]
        opaque = any(task.open_ended or task.added_channels for task in tasks)
        video = fitted(video, holds._replace(alpha=holds.alpha and not opaque))
        return video.mapped(checked)
