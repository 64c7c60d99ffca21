"""Public scans in the layouts that their facilities wrote. docs/testing.md lists them."""

import h5py
import numpy as np
import pytest
import tifffile
from facilities import corrected, save
from scans import read_volume, relative_error, write_scan
from scipy import ndimage, signal
from stages import recorded, without_pose


def test_savus_folder_of_tiffs(program, real_scans, device):
    scan = real_scans / "savu_image_test_tiffs"
    program.refuses("info", scan, naming=["angles.txt has 111 angles", "91 views"])
    flags = ["--angle-start=-88.2", "--angle-step=2", "--device", device, "--beam-drift"]
    result, volume = program.json("reconstruct", scan, "-o", "out.h5", *flags), read_volume()
    assert (result["center"], result["dead_pixels"] >= 1) == (pytest.approx(85.8, abs=0.25), True)
    assert np.isfinite(volume).all()
    image = ndimage.median_filter(volume[85], 5)
    rod, cylinder = image > image.max() / 2, image > image.max() / 20
    assert ndimage.label(rod)[1] == 1
    assert 10 * rod.sum() < cylinder.sum() < 25 * rod.sum()


def test_sarepys_neutron_sinogram_loses_its_dead_stripes(program, real_scans, device):
    scan, flags = (
        real_scans / "sarepy_neutron_360_sinogram.tif",
        ["--angle-end=360", "--device", device],
    )
    assert program.json("info", scan, flags[0])["center"] == pytest.approx(244.95, abs=0.5)
    for method, is_left in [("off", True), ("auto", False)]:
        views = corrected(program, scan, *flags, "--rings", method)[0][:, 0]
        bends = abs(np.diff(views, 2)).mean(0)
        assert (bends[[313, 345]] > 2 * np.median(bends[300:360])).tolist() == [is_left] * 2


def test_the_tooths_rings_are_cut_in_its_air(program, real_scans, device):
    def roughness(method):
        views = corrected(
            program, real_scans / "aps_tooth.h5", "--rings", method, "--device", device
        )[0]
        return np.diff(views.mean(0)[:, :110]).std()

    assert roughness("off") > 5 * roughness("auto")


def test_tv_is_best_from_sixty_views_of_the_helsinki_disc(program, real_scans, device):
    with h5py.File(real_scans / "htc2022_ta_reference.h5") as file:
        reference = file["exchange/data"][0].reshape(256, 2, 256, 2).mean((1, 3))
    inside = np.hypot(*(np.indices((256, 256)) - 127.5)) < 128
    words = ["reconstruct", real_scans / "htc2022_ta.h5", "-o", "out.h5", "--overwrite"]
    words += ["--geometry=fan", "--source-distance=410.66", "--detector-distance=143.08"]
    words += ["--pixel-size=0.2", "--input-kind=attenuation", "--center=279.5", "--device", device]
    words += ["--views=0:720:12", "--volume-size=256,256", "--voxel-size=0.296645"]

    def error(*flags):
        program.json(*words, *flags)
        return relative_error(read_volume()[0][inside], reference[inside])

    sirt = error("--algorithm=sirt", "--min=0", "--iterations=200")  # about its best
    tv = error("--algorithm=tv", "--min=0", "--regularization=4")  # as auto chooses
    assert tv < 0.9 * min(sirt, error("--filter=hann"))


def test_forty_degrees_of_a_helsinki_phantom(program, real_scans, device):
    scan = real_scans / "htc2022_limited/06a.h5"
    words = ["reconstruct", scan, "-o", "out.h5", "--geometry=fan", "--source-distance=410.66"]
    words += [
        "--detector-distance=143.08",
        "--pixel-size=0.2",
        "--center=279.5",
        "--device",
        device,
    ]
    words += ["--bin=2", "--volume-size=256,256"]
    program.json(*words, "--algorithm=discrete", "--support=disc", "--beam-hardening=auto")
    with h5py.File(scan) as file:
        truth = file["truth"][:] > 0
    ours = np.kron(read_volume()[0] > 0, np.ones((2, 2)))
    assert np.corrcoef(ours.ravel(), truth.ravel())[0, 1] > 0.92  # the filled outline has 0.81


def test_diad(program, real_scans):
    info = program.json("info", real_scans / "k11-18014.nxs")
    assert [info[stack]["frames"] for stack in ("views", "flats", "darks")] == [3001, 100, 100]
    assert [info["angles"][end] for end in ("lowest", "highest")] == pytest.approx(
        [89.995, 269.995], abs=1e-3
    )
    program.json("reconstruct", real_scans / "k11-18014.nxs", "-o", "out.h5")
    assert np.isfinite(read_volume()).all()


def test_diamonds_flats_and_darks_in_files_of_their_own(program, real_scans):
    save("scan.h5", {"frames": np.full((9, 10, 192), 60000, "u2")})
    flags = [f"--{name}s={real_scans}/dls_i12_{name}_field.h5" for name in ("flat", "dark")]
    info = program.json("info", "scan.h5", "--angle-step=20", *flags)
    assert (info["flats"]["frames"], info["darks"]["frames"]) == (20, 20)
    assert "the flats are saturated: 100% of the values read are at 65535" in info["warnings"][0]
    program.refuses("info", real_scans / "aps_tooth.h5", *flags, naming=["10 x 192", "2 x 640"])


def test_nikons_settings_without_their_frames(program, real_scans):
    info = program.json("info", real_scans / "nikon_settings.xtekct")
    lengths = [info[key] for key in ("source_distance", "detector_distance", "pixel_size")]
    assert (lengths, info["shape"][0]) == (pytest.approx([76.719, 1050.745, 0.2], abs=1e-3), 3142)
    assert "are not there" in info["warnings"][0]


@pytest.mark.parametrize(
    ("name", "cause"), [("dls_24888.nxs", "pco1-24888.hdf"), ("aps_txm.h5", "/exchange/theta")]
)
def test_what_cannot_be_reconstructed_is_refused(program, real_scans, name, cause):
    program.refuses("reconstruct", real_scans / name, "-o", "out.h5", naming=[name, cause])


def test_known_faults_in_the_peppers_frames_are_recovered(program, real_scans):
    folder = real_scans / "flexray_pepper"
    frames = np.array([tifffile.imread(path) for path in sorted(folder.glob("scan_*.tif"))], "f4")
    flat, dark = (tifffile.imread(folder / f"{name}000000.tif") for name in ("io", "di"))
    views, degrees = -np.log((frames - dark) / (flat - 1.0 * dark)), np.linspace(0, 360, 226)
    shifts = without_pose(np.random.default_rng(0).normal(0, 1.2, (226, 2)), degrees, 0)
    c, s, foot = np.cos(np.radians(1)), np.sin(np.radians(1)), np.array([94.5, 119.2])
    turn = np.array([[c, s], [-s, c]])
    shaken = [
        ndimage.affine_transform(view, turn, foot - turn @ (foot + shift[::-1]), mode="nearest")
        for view, shift in zip(views, shifts, strict=True)
    ]
    write_scan(integrals=np.array(shaken), theta=degrees)
    cone = "--geometry=cone", "--source-distance=1001.306", "--detector-distance=96.694"
    result = program.json(
        "reconstruct", "scan.h5", "-o", "out.h5", "--slices=95:96", *cone, "--pixel-size=0.5984"
    )
    assert (recorded()["shifts"] - shifts).std(0).max() < 0.2
    own_tilt = -0.186  # as fitted to the frames themselves
    assert abs(np.radians(result["detector_tilt"] - own_tilt - 1)) * 120 < 0.2


def test_the_molar_is_the_same_with_its_angles_negated(program, real_scans):
    words = ["reconstruct", real_scans / "molar_png", "--geometry=cone", "--slices=25:26"]
    words += ["--source-distance=493", "--detector-distance=0", "--pixel-size=1", "--rows=50:100"]
    assert "align" not in program.json(*words, "-o", "out.h5", "--angle-step=-0.8")["applied"]
    program.json(*words, "-o", "right.h5", "--angle-step=0.8", "--align=off")
    assert relative_error(read_volume(), read_volume("right.h5")) < 0.01


def test_the_needle_shows_its_layers_with_no_flags(program, real_scans):
    result = program.json("reconstruct", real_scans / "stem_needle", "-o", "out.h5")
    volume = read_volume()
    assert {"align", "transpose-frames"} <= set(result["applied"])
    needle = volume[110] > volume[110].max() / 2
    y, x = np.indices(needle.shape) - np.array(ndimage.center_of_mass(needle))[:, None, None]
    assert np.hypot(x, y)[needle].max() < 1.1 * np.sqrt(needle.sum() / np.pi)  # it is round
    along = volume[:, np.hypot(x, y) < 8].mean(1)
    assert len(signal.find_peaks(along, prominence=along.max() / 10)[0]) == 3


def test_the_pepper_needs_only_its_angles(program, real_scans):
    words = "reconstruct", real_scans / "flexray_pepper", "-o", "out.h5", "--slices=95:96"
    program.refuses(*words, naming=["no angles"])
    result = program.json(*words, "--angle-end=360")
    assert (result["geometry"], result["center"]) == ("cone", pytest.approx(119.2, abs=0.3))


@pytest.mark.parametrize(
    ("name", "views", "source", "total", "pixel"),
    [
        ("skyscan/1172/proj", 3979, 40.030, 212.399, 0.0088),
        ("waygate/Amazon echo 40 micron.pca", 1800, 163.1925, 802.775, 0.2),
        ("rx/part", 1120, 306.416, 807.249, 0.15),
    ],
)
def test_lab_scanners_settings(program, real_scans, name, views, source, total, pixel):
    info = program.json("info", real_scans / "vendors" / name)
    lengths = [info[key] for key in ("source_distance", "detector_distance", "pixel_size")]
    assert lengths == pytest.approx([source, total - source, pixel], rel=1e-4)
    assert info["shape"][0] == views


@pytest.mark.parametrize("name", ["skyscan/1272_stack/proj", "waygate/multi_scan.pca"])
def test_real_multi_scans_are_named(program, real_scans, name):
    program.refuses(
        "reconstruct", real_scans / "vendors" / name, "-o", "o.h5", naming=["multi-scan"]
    )


def test_a_synchrotrons_txrm_is_no_cone(program, real_scans):
    info = program.json("info", real_scans / "vendors/zeiss/chip.txrm")
    assert (info["geometry"], info["shape"]) == ("parallel", [7, 256, 256])
    assert info["pixel_size"] == pytest.approx(0.155789e-3, rel=1e-5)
    ends = [info["angles"][end] for end in ("lowest", "highest")]
    assert ends == pytest.approx([-44.986, 45.018], abs=1e-3)


def test_serial_ems_mdoc(program, real_scans):
    info = program.json("info", real_scans / "vendors/serialem/tilt_series.mdoc")
    assert [info["pixel_size"], info["detector_tilt"]] == pytest.approx([5.4e-7, 90 - 85.3])
