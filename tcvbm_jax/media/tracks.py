"""Carries over all that goes with the picture: sound, subtitles, chapters, attachments and tags."""

import contextlib
import heapq
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import av

from tcvbm_jax.media.ffmpeg import fraction, open_container, video_streams
from tcvbm_jax.media.formats import Format
from tcvbm_jax.media.sound import add_sound
from tcvbm_jax.media.timeline import Timeline
from tcvbm_jax.support.files import reading

MILLISECOND = Fraction(1, 1000)
# Tags that describe the old file's bytes.
STALE = re.compile(
    r"encoder|duration|bps|number_of_|_statistics|.*_brands?$|minor_version|vendor_id|alpha_mode|"
    r"handler_name|variant_bitrate",
    re.IGNORECASE,
)
# An MP4 has boxes of its own for these, which more players read than its list of any tags.
MP4_TAGS = re.compile(
    r"title|(album_)?artist|album|composer|date|comment|genre|copyright|description|synopsis|show|"
    r"creation_time|location|timecode",
    re.IGNORECASE,
)


def uncarried(timeline: Timeline, kind: Format) -> list[str]:
    """What the file has beside its picture that `kind` has no room for."""
    with open_container(timeline.path) as container:
        picture, chapters = video_streams(container)[0], container.chapters()
        others = (x for x in container.streams if x is not picture and not _is_carried(x, kind))
        # An MP4 keeps its chapters and its time code in such tracks.
        lost = [x for x in others if x.type != "data" or not (chapters or "timecode" in x.metadata)]
        names = [_describe(x) for x in lost] + ["chapters"] * bool(chapters and not kind.subtitles)
        return names + ["tags"] * bool(_tags(container.metadata) and not kind.subtitles)


def add_tracks(
    output: Any, picture: Any, kind: Format, timeline: Timeline, held: contextlib.ExitStack
) -> Iterator[Any]:
    """Adds them to `output`, and returns their packets in the order of time."""
    container, tracks = held.enter_context(open_container(timeline.path)), []
    output.metadata.update(_tags(container.metadata))
    picture.metadata.update(_tags(video_streams(container)[0].metadata))
    if kind.subtitles == "mov_text" and not all(map(MP4_TAGS.fullmatch, output.metadata)):
        output.container_options["movflags"] += "+use_metadata_tags"
    if kind.subtitles:
        output.set_chapters(list(_chapters(timeline, container)))
    carried = [x for x in container.streams if _is_carried(x, kind)]
    for stream in sorted(carried, key=lambda x: x.type not in ("audio", "subtitle")):
        if stream.type == "attachment":
            output.add_stream_from_template(stream).metadata.update(stream.metadata)
            continue
        source = held.enter_context(open_container(timeline.path)).streams[stream.index]
        if stream.type == "video" and kind.name == "matroska":
            name = "png" if source.cctx.name == "png" else "jpeg"
            file = source.metadata.get("filename", f"cover.{name}")
            output.add_attachment(
                file, f"image/{name}", bytes(next(source.container.demux(source)))
            )
            continue
        add = {"audio": add_sound, "subtitle": _add_subtitles, "video": _add_cover}[stream.type]
        target, packets = add(output, kind, timeline, source)
        target.disposition = source.disposition
        target.metadata.update(tags := _tags(source.metadata))
        if kind.subtitles == "mov_text" and (title := tags.get("title") or tags.get("name")):
            target.metadata["handler_name"] = title  # Players show this one.
        tracks.append(_addressed(packets, target, timeline))
    return heapq.merge(*tracks, key=time_of)


def time_of(packet: Any) -> float:
    """When a packet starts, in seconds."""
    return float(packet.pts * packet.time_base)


def _is_carried(stream: Any, kind: Format) -> bool:
    if stream.cctx is None:
        return stream.type == "attachment" and kind.name == "matroska"
    codec = stream.cctx.codec
    if stream.type == "subtitle":
        return codec.canonical_name in kind.copied or bool(codec.text_sub and kind.subtitles)
    if stream.type == "video":
        return (
            _is_cover(stream)
            and codec.name in ("mjpeg", "png")
            and kind.name in ("mp4", "matroska")
        )
    return bool(kind.sound)


def _is_cover(stream: Any) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def _describe(stream: Any) -> str:
    names = {"audio": "sound", "subtitle": "subtitles", "video": "a second video track"}
    name = "the cover" if _is_cover(stream) else names.get(stream.type, f"{stream.type} tracks")
    return f"{name} ({stream.language})" if stream.language not in (None, "und") else name


def _tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not STALE.match(key)}


def _retimed(timeline: Timeline, time: Fraction, duration: Fraction) -> tuple[int, int]:
    """Both in milliseconds of the result."""
    start, length = (x * timeline.slow / MILLISECOND for x in timeline.part.of(time, duration))
    return round(start), round(start + length) - round(start)


def _chapters(timeline: Timeline, container: Any) -> Iterator[dict[str, Any]]:
    for number, chapter in enumerate(container.chapters(), 1):
        first, last = (chapter[key] * fraction(chapter["time_base"]) for key in ("start", "end"))
        start, length = _retimed(timeline, first + timeline.shifts[0], last - first)
        if length > 0:
            times = {"start": start, "end": start + length, "time_base": MILLISECOND}
            yield {**chapter, **times, "id": number}


def _add_subtitles(
    output: Any, kind: Format, timeline: Timeline, source: Any
) -> tuple[Any, Iterator[Any]]:
    if copied := source.cctx.codec.canonical_name in kind.copied:
        target = output.add_stream_from_template(source)
    else:
        source.cctx.open()
        target = output.add_stream(kind.subtitles)
        target.cctx.subtitle_header = source.cctx.subtitle_header
        target.cctx.time_base = MILLISECOND

    def packets() -> Iterator[Any]:
        tick = fraction(source.time_base)
        for packet in timeline.packets(source.container, source):
            lasts = (packet.duration or 0) * tick  # A picture may stay until the next one.
            start, length = _retimed(timeline, (packet.pts or 0) * tick, lasts or MILLISECOND)
            if length > 0 and (copied or (text := source.cctx.decode2(packet))):
                made = packet if copied else target.cctx.encode_subtitle(text)
                made.pts, made.dts, made.duration = start, start, length * bool(lasts)
                made.time_base = MILLISECOND
                yield made

    return target, packets()


def _add_cover(output: Any, _: Format, __: Timeline, source: Any) -> tuple[Any, Iterator[Any]]:
    packet = next(source.container.demux(source))
    packet.pts = packet.dts = 0
    return output.add_stream_from_template(source), iter([packet])


def _addressed(packets: Iterator[Any], target: Any, timeline: Timeline) -> Iterator[Any]:
    with reading(timeline.path, av.FFmpegError):
        for packet in packets:
            packet.stream = target
            yield packet
