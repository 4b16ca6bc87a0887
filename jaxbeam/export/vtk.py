"""A replay as a time series of VTK PolyData files, which ParaView opens through one .pvd file."""

import base64
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from .replay import Replay

_TYPES = {"float64": "Float64", "float32": "Float32", "int32": "Int32", "uint8": "String"}


def vtk_files(replay: Replay, name: str = "replay") -> Iterator[tuple[str, bytes]]:
    """Each file's relative path and content: `name/frame_0000.vtp` and so on, then `name.pvd`."""
    index = Element("VTKFile", type="Collection", version="0.1")
    collection = SubElement(index, "Collection")
    names = "".join(f"{node}\0" for node in replay.node_names).encode("utf-8", "replace")
    labels = _array("name", np.frombuffer(names, np.uint8))
    cells = [_cells("Lines", replay.beams, 2), _cells("Polys", replay.triangles, 3)]
    for frame, time in enumerate(replay.times):
        path = f"{name}/frame_{frame:04d}.vtp"
        SubElement(collection, "DataSet", timestep=repr(float(time)), file=path)
        yield path, _document(_frame(replay, frame, labels, cells))
    yield f"{name}.pvd", _document(index)


def _frame(replay: Replay, frame: int, labels: Element, cells: list[Element]) -> Element:
    root = Element(
        "VTKFile",
        type="PolyData",
        version="0.1",
        byte_order="LittleEndian",
        compressor="vtkZLibDataCompressor",
    )
    piece = SubElement(
        SubElement(root, "PolyData"),
        "Piece",
        NumberOfPoints=str(len(replay.node_names)),
        NumberOfLines=str(len(replay.beams)),
        NumberOfPolys=str(len(replay.triangles)),
    )
    position = np.asarray(replay.positions[frame], np.float64)
    on_nodes = SubElement(piece, "PointData")
    on_nodes.extend([labels, _array("displacement", (position - replay.positions[0]).astype(np.float32))])
    if replay.temperature is not None:
        on_nodes.append(_array("temperature", np.asarray(replay.temperature[frame], np.float32)))
    # Lines and triangles share one list of cells. NaN keeps the triangles out of the colour range.
    force = np.concatenate([replay.beam_force[frame], np.full(len(replay.triangles), np.nan)])
    intact = np.concatenate(replay.break_times()) > replay.times[frame]
    SubElement(piece, "CellData", Scalars="force").extend(
        [_array("force", force.astype(np.float32)), _array("intact", intact.astype(np.int32))]
    )
    SubElement(piece, "Points").append(_array("position", position))
    piece.extend(cells)
    return root


def _cells(tag: str, corners: np.ndarray, size: int) -> Element:
    element = Element(tag)
    element.append(_array("connectivity", np.asarray(corners, np.int32).ravel()))
    element.append(_array("offsets", size * np.arange(1, len(corners) + 1, dtype=np.int32)))
    return element


def _array(name: str, values: np.ndarray) -> Element:
    """VTK's inline form: a header of block count and sizes, then one zlib block, each in base64."""
    element = Element(
        "Array" if values.dtype == np.uint8 else "DataArray",
        type=_TYPES[values.dtype.name],
        Name=name,
        NumberOfComponents=str(values.shape[1] if values.ndim == 2 else 1),
        format="binary",
    )
    block = zlib.compress(values.tobytes(), 1)
    header = np.array([1, values.nbytes, values.nbytes, len(block)], "<u4")
    element.text = (base64.b64encode(header.tobytes()) + base64.b64encode(block)).decode()
    return element


def _document(root: Element) -> bytes:
    return tostring(root, encoding="utf-8", xml_declaration=True)
