"""Keeping a dataset's files few, without rewriting old rows for every few new ones."""

from collections.abc import Sequence

import polars as pl

from holdover.datasets.storage import parts
from holdover.datasets.storage.folder import Folder
from holdover.datasets.storage.manifest import Manifest, Part

MAX_SEGMENTS = 16
MAX_PATCHES = 8


def is_due(manifest: Manifest) -> bool:
    too_many = len(manifest.segments) > MAX_SEGMENTS or len(manifest.patches) > MAX_PATCHES
    return too_many or _is_mostly_patched(manifest)


def compact(folder: Folder, manifest: Manifest) -> Manifest:
    """The same rows in fewer files."""
    if _is_mostly_patched(manifest):
        segments = parts.write(folder, parts.scan(folder, manifest), manifest.rows)
        return manifest.without_rows()._replace(segments=segments)
    if len(manifest.segments) > MAX_SEGMENTS:
        kept, tail = _split(manifest.segments)
        rows = parts.chained(folder, tail, manifest.columns)
        count = sum(part.rows for part in tail)
        manifest = manifest._replace(segments=kept + parts.write(folder, rows, count))
    if len(manifest.patches) > MAX_PATCHES:
        kept, tail = _split(manifest.patches)
        rows = parts.overlaid(folder, tail, manifest.columns)
        count = rows.select(pl.len()).collect().item()
        manifest = manifest._replace(patches=kept + parts.write(folder, rows, count))
    return manifest


def _is_mostly_patched(manifest: Manifest) -> bool:
    return 2 * sum(part.rows for part in manifest.patches) > manifest.rows


def _split(files: Sequence[Part]) -> tuple[tuple[Part, ...], Sequence[Part]]:
    """Leave alone each older file that outweighs all after it.

    So a row's file about doubles whenever it is rewritten, which bounds how often that happens.
    """
    start, after = 0, sum(part.rows for part in files[1:])
    while start < len(files) - 2 and files[start].rows > after:
        start += 1
        after -= files[start].rows
    return tuple(files[:start]), files[start:]
