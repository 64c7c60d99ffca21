"""Markers with no symmetry, saved as each lab scanner and microscope would, after docs/scans.md.

Each writer gives the files that describe its scan, and first the one that a user would name."""

from pathlib import Path

import cones
import mrcfile
import numpy as np
import tifffile
from ole import write_ole

ROWS, COLUMNS, WHITE = 32, 56, 50000
DEGREES = np.arange(60) * 6.0
MIDDLE, MIDDLE_ROW = (COLUMNS - 1) / 2, (ROWS - 1) / 2

# The perpendicular ray lands so many columns right of the middle, and rows above it.
RIGHT, UP = 2, 3


def counts(vectors, **beam):
    """Bottom row first."""
    return np.round(WHITE * np.exp(-cones.chords(vectors, **beam))).astype("u2")


def drifted(vectors, drifts):
    """The picture moves toward higher columns and rows, so the detector moves the other way."""
    moved = vectors.copy()
    moved[:, 3:6] -= drifts[:, :1] * vectors[:, 6:9] + drifts[:, 1:] * vectors[:, 9:]
    return moved


def write_frames(pattern, frames, first=0):
    """Top row first."""
    Path(pattern).parent.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, first):
        tifffile.imwrite(pattern.format(number), frame[::-1])


def write_text(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, newline="\r\n")
    return path


def skyscan(stem="scan/bone_", direction="CC", drifts=None, recorded=None):
    drifts = np.zeros((len(DEGREES), 2)) if drifts is None else drifts
    degrees = DEGREES if direction == "CC" else -DEGREES
    vectors = drifted(cones.orbit(degrees, shift=(RIGHT, UP)), drifts * [1, -1])
    write_frames(stem + "{:04}.tif", counts(vectors))
    write_frames(stem + "arc.tif", np.ones((1, 9, 9), "u1"))
    log = f"""[System]
Scanner=SkyScan1272
Camera Pixel Size (um)=1000.0
[Acquisition]
Filename Prefix={Path(stem).name}
Number Of Files=   60
Number Of Rows=  {ROWS}
Number Of Columns= {COLUMNS}
Camera binning=2x2
Optical Axis (line)= {MIDDLE_ROW + UP}
Camera to Source (mm)=300.00000
Object to Source (mm)=150.00000
Rotation Step (deg)=6.000
Rotation Direction={direction}
Flat Field Correction=ON
Reference Intensity={WHITE}
"""
    shifts = "".join(
        f"{view:8}, {x:8.2f}, {y:8.2f}\n"
        for view, (x, y) in enumerate(drifts if recorded is None else recorded)
    )
    return [
        write_text(stem + ".log", log),
        write_text(stem + "_TS.csv", f"Thermal shifts\nReference scan\n\n{shifts}"),
        write_text(stem + "_rec.log", f"[Reconstruction]\nPostalignment={RIGHT}.00\n"),
    ]


def waygate_settings(path, kind=0):
    return write_text(
        path,
        f"""[Geometry]
FDD=300.00000000
FOD=150.00000000
VoxelSizeX=1.00000000
CalibValue={RIGHT}.0
cx={MIDDLE}
cy={MIDDLE_ROW - UP}
[CT]
Type={kind}
NumberImages=60
RotationSector=360.00000000
[CalibValue]
NumberImages=18
[Image]
DimX={COLUMNS}
DimY={ROWS}
FreeRay={WHITE}
[Multiscan]
NrScans=2
""",
    )


def waygate(stem="scan/gear", unused=()):
    degrees = np.append(DEGREES + np.tile([0, 2], 30), 360)
    frames = counts(cones.orbit(degrees, shift=(RIGHT, UP)))
    frames[list(unused)] = 1
    write_frames(stem + "{:05}.tif", frames, 1)
    lines = "".join(
        f"{view + 1}\t{angle:.3f}\t120\t{int(view not in unused)}\t0\n"
        for view, angle in enumerate(degrees)
    )
    table = f"datos|x 2 acquisition\nImgNr\tRotPos\tU\tUse\tXDShift\n{lines}"
    return [waygate_settings(stem + ".pca"), write_text(stem + ".pcp", table)]


def tescan(direction=1):
    """The axis is a column left of the perpendicular ray."""
    frames = counts(cones.orbit(direction * np.append(DEGREES, 360), offset=-1, shift=(RIGHT, UP)))
    gain, dark = np.random.default_rng(0).uniform([[[0.7]], [[50]]], [[[1]], [[900]]], (2, 32, 56))
    for name, values in [("scan_", frames), ("io", [WHITE] * 2), ("di", [0])]:
        write_frames(f"scan/{name}{{:06}}.tif", [(dark + gain * v).astype("u2") for v in values])
    settings = f"""[Camera settings]
Rows = "{ROWS}"
Columns = "{COLUMNS}"
Pixel size = "0.074800"
[Data set settings]
number projections = "61"
[CT-parameters IN]
SOD = "150.000000"
SDD = "300.000000"
Pixel size = "2.000000"
COR = "{MIDDLE + RIGHT - 1}"
HC = "{MIDDLE + RIGHT}"
VC = "{MIDDLE_ROW - UP}"
Start angle = "0.000000"
Last angle = "360.000000"
Direction = "{direction}"
"""
    return [write_text("scan/data settings XRE.txt", settings)]


def rx(vectors=None):
    """Its y is up, and its source is far from y = 0."""
    vectors = cones.orbit(DEGREES + 40, shift=(RIGHT, UP), tilt=1) if vectors is None else vectors
    write_frames("scan/Proj/img_{:05}.tif", counts(vectors))
    source, middle, across, up = np.moveaxis(vectors.reshape(-1, 4, 3), 1, 0)
    points = np.stack([source, middle, middle + up * ROWS / 2, middle + across * COLUMNS / 2], 1)
    theirs = points[..., [0, 2, 1]] * [1, 1, -1] + [0, 210, 0]
    lines = "".join(
        f"D:\\scans\\Proj\\img_{view:05}.tif;{';'.join(f'{x:.5f}' for x in row.ravel())}\n"
        for view, row in enumerate(theirs)
    )
    xml = f"""<?xml version="1.0" encoding="UTF-8"?>
<unireconstruction><conebeam>
  <profile images="{len(vectors)}" turns="1"/>
  <acquisitioninfo><geometry sod="150" sdd="300"/></acquisitioninfo>
  <volume_acquisition><voxelSize X="1" Y="1" Z="1"/></volume_acquisition>
  <spot horizontal="0 0 0" vertical="0 0 0"/>
</conebeam></unireconstruction>
"""
    heading = "image;source;;;detector;;;top;;;right;;\n;x;y;z;x;y;z;x;y;z;x;y;z\n"
    return [
        write_text("scan/unireconstruction.xml", xml),
        write_text("scan/geom.csv", heading + lines),
    ]


def zeiss_streams(frames, degrees, drifts):
    whole, real = (lambda v, kind=kind: np.array(v, kind).tobytes() for kind in ("<u4", "<f4"))
    streams = {
        "ImageInfo/NoOfImages": whole(len(frames)),
        "ImageInfo/ImageHeight": whole(frames.shape[1]),
        "ImageInfo/ImageWidth": whole(frames.shape[2]),
        "ImageInfo/DataType": whole(5 if frames.dtype == "u2" else 10),
        "ImageInfo/Angles": real(-degrees),
        "ImageInfo/ExpTimes": real([2] * len(frames)),
        "ImageInfo/StoRADistance": real([-150] * len(frames)),
        "ImageInfo/DtoRADistance": real([150] * len(frames)),
        "ImageInfo/PixelSize": real(1000),
        "Alignment/X-Shifts": real(-drifts[:, 0]),
        "Alignment/Y-Shifts": real(-drifts[:, 1]),
        "ReconSettings/CenterShift": real(-RIGHT),
        "ReferenceData/Image": real(np.full(frames.shape[1:], WHITE * 5)),
        "ReferenceData/ExpTime": real(10),
    }
    return streams | {
        f"ImageData{view // 100 + 1}/Image{view + 1}": frame.tobytes()
        for view, frame in enumerate(frames)
    }


def zeiss(degrees=DEGREES, is_series=False, kind="u2", **replaced):
    """The stage dithers. A keyword replaces that stream of ImageInfo, and None leaves it out."""
    drifts = np.random.default_rng(0).integers(-3, 4, (len(degrees), 2)).astype(float)
    frames = counts(drifted(cones.orbit(degrees, shift=(RIGHT, 0)), drifts)).astype(kind)
    files = {f"scan/rock_{i:03}.xrm": slice(i, i + 1) for i in range(len(degrees))}
    files = files if is_series else {"scan/rock.txrm": slice(None)}
    Path("scan").mkdir(exist_ok=True)
    for path, views in files.items():
        streams = zeiss_streams(frames[views], degrees[views], drifts[views])
        streams |= {f"ImageInfo/{name}": value for name, value in replaced.items()}
        write_ole(path, {name: data for name, data in streams.items() if data is not None})
    return list(files)


def tilt_frames(degrees, axis=0):
    """The axis is turned anticlockwise from the columns, with row 0 at the bottom."""
    vectors = cones.orbit(degrees, source=None, tilt=-axis)
    return counts(vectors, rows=COLUMNS, parallel=True)


def write_mrc(path, frames, extension=None, angstroms=1e7, **fields):
    with mrcfile.new(path, frames, overwrite=True) as file:
        file.voxel_size = angstroms
        if extension is not None:
            file.set_extended_header(np.frombuffer(extension, "u1"))
        for name, value in fields.items():
            file.header[name] = value
    return path


def serial_em(axis=0, degrees=None):
    """The tilts are in the order that spares the sample: outward from zero, on either side."""
    degrees = np.array(sorted(np.arange(-87, 90, 3), key=abs)) if degrees is None else degrees
    Path("scan").mkdir(exist_ok=True)
    sections = "".join(
        f"\n[ZValue = {view}]\nTiltAngle = {angle}\nPixelSpacing = 1e7\n"
        for view, angle in enumerate(degrees)
    )
    title = f"[T =     Tilt axis angle = {axis}, binning = 1  spot = 8  camera = 0]\n"
    start = f"PixelSpacing = 1e7\nImageFile = D:\\cell.mrc\nImageSize = 56 56\n\n{title}"
    return [
        write_mrc("scan/cell.mrc", tilt_frames(degrees, axis)),
        write_text("scan/cell.mrc.mdoc", start + sections),
    ]
