"""Surfaces, read and written by trimesh."""

import io
from typing import NamedTuple

import numpy as np

from zoo.errors import InputError


class Mesh(NamedTuple):
    """Points (n, 3), and triangles (m, 3) of their rows."""

    points: np.ndarray
    triangles: np.ndarray

    def checked(self) -> "Mesh | None":
        """This mesh, or None if it has no triangles. Raises InputError if one names no point."""
        if not len(self.triangles):
            return None
        if self.triangles.shape[1:] != (3,) or not 0 <= self.triangles.min() <= self.triangles.max() < len(
            self.points
        ):
            raise InputError("a face names a point that the file does not have")
        return self


def read_mesh(content: bytes, kind: str) -> Mesh | None:
    """The surface in the content of an "obj", "off" or "stl" file. Points may be in another order."""
    import trimesh

    try:
        mesh = trimesh.load_mesh(io.BytesIO(content), file_type=kind, process=False)
    except Exception as error:  # trimesh raises whatever its parser runs into
        raise InputError(f"the file's faces are cut off, or are not in the .{kind} format") from error
    return Mesh(np.asarray(mesh.vertices), np.asarray(mesh.faces)).checked()


def render_mesh(mesh: Mesh, kind: str) -> bytes:
    """An "obj", "off" or "ply" file, with the points in their order."""
    import trimesh

    surface, content = trimesh.Trimesh(mesh.points, mesh.triangles, process=False), io.BytesIO()
    surface.export(content, file_type=kind)
    return content.getvalue()
