"""The layouts of HDF5 files. Each must give the formula's line integrals, at their angles."""

from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from facilities import (
    BEAM,
    COUNTS,
    DARK,
    DARKS,
    DEGREES,
    FLATS,
    FRAME_DEGREES,
    FRAMES,
    INTEGRALS,
    KEYS,
    assert_reads,
    corrected,
    exchange,
    nxtomo,
    save,
)
from scans import read_volume

ACQUISITION, INSTRUMENT = "process/acquisition", "measurement/instrument"
DETECTOR = "entry/instrument/detector"
RECORDED = {
    "exchange/theta": None,
    f"{ACQUISITION}/rotation/rotation_start": [10.0],
    f"{ACQUISITION}/rotation/rotation_step": [3.0],
    f"{ACQUISITION}/rotation/num_angles": [60],
}


def metadata(program, *flags):
    info = program.json("info", "scan.h5", *flags)
    return [info[key] for key in ("layout", "pixel_size", "energy", "propagation_distance")]


def fading(times):
    """Flats taken at these times, and views, of a beam that loses a share of itself each view."""
    gain = 1 - 0.004 * np.concatenate([np.array(times) - 0.5, np.arange(60)])[:, None, None]
    clear = np.concatenate([np.zeros((len(times), *BEAM.shape)), INTEGRALS])
    frames = np.round(DARK + gain * BEAM * np.exp(-clear)).astype("u2")
    return frames[: len(times)], frames[len(times) :]


@pytest.mark.parametrize(("axes", "order"), [("y:theta:x", (1, 0, 2)), ("theta:x:y", (0, 2, 1))])
def test_data_exchange_in_other_orders(program, axes, order):
    items = exchange()
    for name in ("data", "data_white", "data_dark"):
        items[f"exchange/{name}"] = items[f"exchange/{name}"].transpose(order)
    assert_reads(program, save("scan.h5", items | {"exchange/data@axes": np.bytes_(axes)}))


def test_missing_angles_come_from_the_recorded_start_and_step(program):
    assert_reads(program, save("scan.h5", exchange() | RECORDED), degrees=DEGREES + 10)
    save("scan.h5", exchange() | RECORDED | {f"{ACQUISITION}/rotation/num_angles": [61]})
    program.refuses("info", "scan.h5", naming=["are for 61 views", "views: 60", "--angle-step"])
    save("scan.h5", exchange() | RECORDED | {f"{ACQUISITION}/rotation/rotation_step": None})
    program.refuses("info", "scan.h5", naming=["/exchange/theta is missing"])


def test_the_cameras_log_shows_dropped_views_and_times_the_flats(program):
    flats, counts = fading([0, 0, 60, 60])
    kept = np.delete(np.arange(60), [30])
    places = ["data_dark"] * 3 + ["data_white"] * 2 + ["data"] * 59 + ["data_white"] * 2
    log = {
        "exchange/data": counts[kept],
        "exchange/data_white": flats,
        "defaults/HDF5FrameLocation": np.array([f"/exchange/{name}" for name in places], "S256"),
        "defaults/NDArrayUniqueId": np.r_[1:6, 6 + kept, 66, 67],
    }
    views, angles, _ = corrected(program, save("scan.h5", exchange() | RECORDED | log))
    assert angles == pytest.approx(DEGREES[kept] + 10)
    assert abs(views - INTEGRALS[kept]).max() < 0.003  # half a view's fading


def test_one_frame_of_zeros_stands_for_a_constant(program):
    zeros = np.zeros_like(FLATS[:1])
    items = exchange() | {
        "exchange/data": np.round(50 + 40000 * np.exp(-INTEGRALS)).astype("u2"),
        "exchange/data_white": zeros,
        "exchange/data_dark": zeros,
        f"{ACQUISITION}/flat_fields/flat_field_value": [40050],
        f"{ACQUISITION}/dark_fields/dark_field_value": [50],
    }
    assert_reads(program, save("scan.h5", items))
    assert program.json("info", "scan.h5")["flats"] == {"constant": 40050}


@pytest.mark.parametrize("layout", ["exchange", "nxtomo"])
def test_flats_with_their_own_exposure(program, layout):
    longer = (DARK + 2 * BEAM).astype("u2")
    items = exchange() | {
        "exchange/data_white": np.array([longer] * 2),
        f"{ACQUISITION}/flat_fields/different_flat_exposure": [b"Different"],
        f"{ACQUISITION}/flat_fields/flat_exposure_time": [0.2],
        f"{INSTRUMENT}/detector/exposure_time": [0.1],
    }
    if layout == "nxtomo":
        items = nxtomo() | {
            f"{DETECTOR}/data": np.where((KEYS == 1)[:, None, None], longer, FRAMES),
            f"{DETECTOR}/count_time": np.where(KEYS == 1, 0.2, 0.1),
        }
    assert_reads(program, save("scan.h5", items))


def test_flats_before_and_after_are_interpolated(program):
    flats, counts = fading([0, 0, 60, 60])
    items = exchange() | {"exchange/data": counts, "exchange/data_white": flats}
    assert_reads(program, save("scan.h5", items), "--flat-timing=ends")
    items |= {"exchange/data_white_pre": flats[:2], "exchange/data_white_post": flats[2:]}
    assert_reads(program, save("scan.h5", items | {"exchange/data_white": None}))
    views, _, (warning,) = corrected(program, "scan.h5", "--flat-timing=mean", "--no-beam-drift")
    assert abs(views - INTEGRALS).max() > 0.1
    assert "beam changed" in warning


def test_the_newer_als(program):
    flats, counts = fading(np.repeat([0, 20, 40, 60], 2))
    items = exchange() | {
        "exchange/data": counts,
        "exchange/data_white": flats,
        f"{ACQUISITION}/flat_fields/i0cycle": [20],
        f"{ACQUISITION}/flat_fields/num_flat_fields": [2],
        f"{INSTRUMENT}/detector/pixel_size": [0.00065],
        f"{INSTRUMENT}/monochromator/energy": [24000.0],
        f"{INSTRUMENT}/camera_motor_stack/setup/camera_distance": np.full(60, 35.0),
    }
    assert_reads(program, save("scan.h5", items))
    assert metadata(program) == ["Data Exchange", 0.00065, 24, 35]


def test_a_storage_rings_energy_is_not_the_photons(program):
    items = exchange() | {
        f"{INSTRUMENT}/source/energy": ([7.0], "keV"),
        f"{INSTRUMENT}/detector/pixel_size": ([6.5], "microns"),
        f"{INSTRUMENT}/detection_system/objective/magnification": [b"10"],
    }
    save("scan.h5", items)
    assert metadata(program) == ["Data Exchange", pytest.approx(0.00065), None, None]
    naming = ["--paganin", "add --energy --propagation-distance"]
    program.refuses("reconstruct", "scan.h5", "-o", "out.h5", "--paganin=100", naming=naming)


def test_the_older_als(program):
    flats, counts = fading([0, 30, 60])
    items = {"s@nangles": "60\r", "s@arange": "177.0\r", "s@pxsize": "0.0013\r"}
    items |= {f"s/s_0000_{i:04}.tif": counts[i : i + 1] for i in range(60)}
    for repeat in range(2):
        items[f"s/sdrk_{repeat:04}_0059.tif"] = DARKS[:1]
        for flat, view in zip(flats, [0, 30, 59], strict=True):
            items[f"s/sbak_{repeat:04}_{view:04}.tif"] = flat[None]
    assert_reads(program, save("scan.h5", items))
    assert metadata(program) == ["older ALS", 0.0013, None, None]


def test_fxi(program):
    items = {"img_tomo": COUNTS, "img_bkg": FLATS, "img_dark_avg": DARKS[:1].astype("f4")}
    items |= {"angle": DEGREES, "X_eng": 8.5, "Pixel Size": 20.0}
    assert_reads(program, save("scan.h5", items))
    assert metadata(program) == ["FXI", pytest.approx(2e-5), 8.5, None]


def test_elettras_root_data_sets_have_no_angles(program):
    save("scan.h5", {"tomo": COUNTS, "flat": FLATS, "dark": DARKS})
    program.refuses("info", "scan.h5", naming=["no angles for its 60 views", "--angle-end"])
    assert_reads(program, "scan.h5", "--angle-end=177")


@pytest.mark.parametrize(
    "keys", ["tomo_entry/instrument/detector", "instrument/image_key", "flyScanDetector"]
)
def test_diamonds_nxtomo(program, keys):
    save("camera.hdf", {"entry/instrument/detector/data": FRAMES})
    items = {
        "entry1/tomo_entry/definition": [b"NXtomo"],
        "entry1/tomo_entry/data/data": h5py.ExternalLink("/moved/camera.hdf", f"{DETECTOR}/data"),
        "entry1/tomo_entry/data/rotation_angle": FRAME_DEGREES,
        "entry1/tomo_entry/instrument/detector/distance": ([np.nan], "undefined"),
        "entry1/tomo_entry/instrument/source/energy": ([3.0], "GeV"),
        f"entry1/{keys}/image_key": KEYS.astype("f8"),
    }
    assert_reads(program, save("scan.h5", items))
    assert metadata(program) == ["NXtomo", None, None, None]


def test_diad(program):
    items = {"entry/imaging/data": FRAMES, "entry/imaging_sum/gts_theta_value": FRAME_DEGREES}
    assert_reads(program, save("scan.h5", items | {"entry/instrument/imaging/image_key": KEYS}))
    assert metadata(program)[0] == "DIAD"


def test_the_older_esrf_with_alignment_frames(program):
    items = nxtomo() | {
        "entry/definition": None,
        "entry@definition": "NXtomo",
        f"{DETECTOR}/image_key": np.where(KEYS == 3, 0, KEYS),
        f"{DETECTOR}/image_key_control": np.where(KEYS == 3, -1, KEYS),
    }
    for path, value, unit in [
        (f"{DETECTOR}/x_pixel_size", 6.5e-6, "m"),
        (f"{DETECTOR}/x_magnified_pixel_size", 1.3e-6, "m"),
        (f"{DETECTOR}/distance", 0.05, "m"),
        ("entry/beam/incident_energy", 19, "keV"),
    ]:
        items |= {path: value, f"{path}@unit": unit}
    assert_reads(program, save("scan.h5", items))
    assert metadata(program) == ["NXtomo", pytest.approx(0.0013), 19, 50]
    flipped = items | {f"{DETECTOR}/transformations/rz": 180}
    assert_reads(program, save("scan.h5", flipped), integrals=INTEGRALS[..., ::-1])
    assert_reads(program, "scan.h5", "--no-flip-columns")


@pytest.mark.parametrize("flips", [(False, False), (True, False), (False, True)])
def test_a_file_of_the_nxtomo_package(program, flips):
    written = pytest.importorskip("nxtomo").NXtomo()
    unit = pytest.importorskip("pint").get_application_registry()
    detector = written.instrument.detector
    detector.data, detector.image_key_control = FRAMES, KEYS
    detector.x_pixel_size = detector.y_pixel_size = 6.5 * unit.micrometer
    detector.distance = 0.2 * unit.meter
    detector.set_transformation_from_ud_flipped(flips[0])
    detector.set_transformation_from_lr_flipped(flips[1])
    written.sample.rotation_angle = FRAME_DEGREES * unit.degree
    written.instrument.beam.incident_energy = 20 * unit.keV
    written.save("scan.h5", "entry0000")
    turned = np.flip(INTEGRALS, [1 + axis for axis in np.flatnonzero(flips)])
    assert_reads(program, "scan.h5", integrals=turned)
    assert metadata(program) == ["NXtomo", pytest.approx(0.0065), 20, 200]


def test_one_of_several_scans_is_chosen(program):
    other = {"entry9/instrument/detector/data": FRAMES[..., ::-1]}
    save("scan.h5", nxtomo("entry9") | other | nxtomo("entry10") | exchange("exchange1"))
    listed = "0 /entry9, 1 /entry10, 2 /exchange1"
    program.refuses("info", "scan.h5", naming=["3 scans", "--entry", listed])
    program.refuses("info", "scan.h5", "--entry=entry1", naming=["not one of", listed])
    for entry in ("1", "entry10", "/exchange1"):
        assert_reads(program, "scan.h5", "--entry", entry)
    assert_reads(program, "scan.h5", "--entry=0", integrals=INTEGRALS[..., ::-1])


@pytest.mark.parametrize(
    ("changes", "naming"),
    [
        ({f"{DETECTOR}/image_key": KEYS[1:]}, ["68 frames", "67 keys"]),
        ({f"{DETECTOR}/image_key": KEYS + 0.5}, ["is 2.5 at frame 0"]),
        ({f"{DETECTOR}/image_key": KEYS * 0 + 1}, ["only flats", "--flats"]),
        ({"entry/sample/rotation_angle": DEGREES[1:]}, ["59 angles", "60 views among 68 frames"]),
    ],
)
def test_keys_that_do_not_fit_are_refused(program, changes, naming):
    program.refuses("info", save("scan.h5", nxtomo() | changes), naming=naming)


def test_any_file_is_read_through_its_flags(program):
    items = {"a/p": COUNTS, "a/w": FLATS, "d": DARKS[0], "r": np.deg2rad(DEGREES), "r@unit": "rad"}
    save("scan.h5", items | {"all": FRAMES, "key": KEYS, "turn": FRAME_DEGREES})
    program.refuses("info", "scan.h5", naming=["--data", "--image-key", "/a/p, /a/w, /all, /d"])
    assert_reads(program, "scan.h5", "--data=/a/p", "--flats=a/w", "--darks=/d", "--angles=/r")
    assert_reads(program, "scan.h5", "--data=all", "--image-key=key", "--angles=scan.h5::turn")
    program.refuses("info", "scan.h5", "--data=a/p", "--flats=w", naming=["--flats w", "no such"])
    program.refuses("info", "scan.h5", "--data=a/q", naming=["a/q is missing"])


def test_flats_in_other_files_and_darks_inline(program):
    flats, counts = fading([0, 60])
    save("scan.h5", exchange() | {"exchange/data": counts, "exchange/data_white": None})
    save("BG_BEFORE.hdf", {"entry/data/data": flats[:1], "entry/region": [[0, 0]]})
    save("BG_AFTER.hdf", {"entry/data/data": flats[1:]})
    assert_reads(program, "scan.h5", "--flats=BG_*.hdf")
    assert_reads(program, "scan.h5", "--flats=BG_*.hdf::/entry/data/data")
    save("scan.h5", exchange() | {"exchange/data_white": FLATS // 2})
    for source in (
        nxtomo(),
        exchange(),
        nxtomo() | {f"{DETECTOR}/data": FLATS, f"{DETECTOR}/image_key": [1] * 4},
    ):
        assert_reads(program, "scan.h5", "--flats", save("other.h5", source))


def test_views_in_several_files(program):
    for part in range(12):
        save(f"part{part}.h5", {"images": COUNTS[5 * part : 5 * part + 5]})
    save("fields.h5", exchange())
    assert_reads(program, "part*.h5", "--flats=fields.h5", "--darks=fields.h5", "--angle-step=3")


CIL = "entry1/tomo_entry"
TURN = np.arange(0, 360, 4.0)


def cil(views, dims):
    return {f"{CIL}/data/data": views} | {
        f"{CIL}/data/data@dim{i}": name for i, name in enumerate(dims.split())
    }


def reconstruct_cil(program, *flags):
    return program.json(
        "reconstruct", "scan.h5", "-o", "out.h5", "--input-kind=attenuation", *flags
    )


def test_cil_of_2020(program):
    items = cil(cones.chords(cones.orbit(TURN)).swapaxes(0, 1), "vertical angle horizontal")
    items[f"{CIL}/data/rotation_angle"] = np.deg2rad(TURN)
    lengths = {"dist_source_center": 150, "dist_center_detector": 150, "pixel_size_h": 2}
    items |= {f"{CIL}/data/data@{name}": value for name, value in lengths.items()}
    save("scan.h5", items | {f"{CIL}/data/data@geom_type": "cone"})
    result = reconstruct_cil(program)
    assert (result["geometry"], result["warnings"]) == ("cone", [])
    assert cones.worst_miss() < 0.2


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.lengthy
def test_cils_channels_give_a_volume_each(program, place):
    views = cones.chords(cones.orbit(TURN, source=None), parallel=True)
    dims = ["angle", "vertical", "horizontal"]
    dims.insert(place, "channel")
    items = cil(np.stack([views, 2 * views, 3 * views], place), " ".join(dims))
    save(
        "scan.h5",
        items | {f"{CIL}/data/rotation_angle": TURN, f"{CIL}/data/data@geom_type": "parallel"},
    )
    program.refuses("reconstruct", "scan.h5", "-o", "out.h5", naming=["--entry", "channel_2"])
    reconstruct_cil(program, "--entry=1")
    assert cones.worst_miss() < 0.2
    program.json("batch", "scan.h5", "-o", "all", "--input-kind=attenuation")
    sums = [read_volume(path).sum() for path in sorted(Path("all").glob("*.h5"))]
    assert sums == pytest.approx(read_volume().sum() * np.array([0.5, 1, 1.5]), rel=1e-3)


@pytest.mark.parametrize("origin", ["bottom-left", "top-left", "top-right"])
@pytest.mark.parametrize("source", [150, None])
@pytest.mark.lengthy
def test_cil_with_its_geometry(program, origin, source):
    """The scanner is moved and turned, and the sample turns anticlockwise as CIL's angle rises."""
    shape = {"source": source, "offset": 2 if source else 0, "shift": (1.5, 1 if source else 0)}
    shape["tilt"] = 2 if source else 0
    views = cones.chords(cones.orbit(-(TURN + 20), **shape), parallel=not source)
    views = views[:, :: -1 if "top" in origin else 1, :: -1 if "right" in origin else 1]
    turn, place = np.array([[0, 0, 1], [0.6, -0.8, 0], [0.8, 0.6, 0]]), np.array([30, -7, 12])
    start, middle, u, v = cones.orbit(np.zeros(1), **shape).reshape(4, 3) @ turn.T
    config = {
        "source/position" if source else "ray/direction": start + (place if source else 0),
        "detector/position": middle + place,
        "detector/direction_x": u / np.linalg.norm(u),
        "detector/direction_y": v / np.linalg.norm(v),
        "rotation_axis/position": place + 3 * turn[:, 2],
        "rotation_axis/direction": turn[:, 2],
        "angles": TURN,
        "angles@angle_unit": "degree",
        "angles@initial_angle": 20.0,
    }
    items = cil(np.round(views * 50000 + 9).astype("u2"), "angle vertical horizontal")
    labels = {"pixel_size_h": np.linalg.norm(u), "panel_origin": origin, "scale": 5e4, "offset": 9}
    items |= {f"{CIL}/data/data@{name}": value for name, value in labels.items()}
    save("scan.h5", items | {f"{CIL}/config/{name}": value for name, value in config.items()})
    result = reconstruct_cil(program)
    assert (result["orientation"], result["warnings"]) == ("file", [])
    assert cones.worst_miss() < 0.2
    assert read_volume()[20, 20, 18] == pytest.approx(0.06, rel=0.05)


def test_cil_in_2d_is_a_fan(program):
    discs = [(x, y, 0, *rest) for x, y, _, *rest in cones.MARKERS]
    items = cil(cones.chords(cones.orbit(-TURN), discs, rows=1)[:, 0], "angle horizontal")
    config = {"source/position": [0, -150], "detector/position": [0, 150], "angles": TURN}
    items |= {f"{CIL}/config/{name}": value for name, value in config.items()}
    save("scan.h5", items | {f"{CIL}/data/data@pixel_size_h": 2})
    assert reconstruct_cil(program)["geometry"] == "fan"
    assert cones.worst_miss(balls=discs) < 0.2


@pytest.mark.parametrize("magnification", [5.0, "5", "5x", "5 X"])
def test_the_cameras_pixel_is_divided_by_the_objective(program, magnification):
    optics = {
        "measurement/instrument/detector/pixel_size": ([6.5], "microns"),
        "measurement/instrument/detection_system/objective/magnification": magnification,
    }
    info = program.json("info", save("scan.h5", exchange() | optics))
    assert info["pixel_size"] == pytest.approx(0.0013)
