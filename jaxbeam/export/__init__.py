"""A recorded run as files that other programs show: a 3D replay page, and VTK for ParaView."""

from .replay import Post, Replay
from .viewer import replay_page, viewer_assets, viewer_element
from .vtk import vtk_files

__all__ = ["Post", "Replay", "replay_page", "viewer_assets", "viewer_element", "vtk_files"]
