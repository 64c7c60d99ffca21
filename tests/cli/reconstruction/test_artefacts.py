"""Hardening, metal, rings, spots, moving beams and lenses, against the physics that caused them."""

from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from facilities import corrected
from scans import DARK, FLAT, line_integrals, relative_error, write_scan
from scipy import ndimage
from stages import grains, shadows

pytestmark = pytest.mark.lengthy

ROD = np.nan
COLUMNS, MIDDLE = 112, 55.5
KNOWN = f"--center={MIDDLE}", "--align=off"
CONE = "--geometry=cone", "--source-distance=400", "--detector-distance=400", "--pixel-size=2"

# A tube's spectrum at 40, 60 and 90 keV, and what aluminium and iron take of each in a pixel.
SHARES, ALUMINIUM, IRON = (0.4, 0.4, 0.2), (0.034, 0.015, 0.01), (0.57, 0.19, 0.075)
BORED = [(1, -2, ROD, 47, 1), (-8, -24, ROD, 5, -1)]
PINS = [(21, -13, ROD, 5, 1), (-18, 16, ROD, 5, 1)]


def paths(parts, is_cone=False, rows=2, views=150):
    degrees = np.arange(views) * (360 if is_cone else 180) / views
    vectors = cones.orbit(degrees, 400 if is_cone else None)
    return shadows(parts, vectors, rows, COLUMNS, not is_cone), degrees


def write_noisy(integrals, degrees, photons=FLAT - DARK, seed=0, stripes=0):
    counts = np.random.default_rng(seed).poisson(photons * np.exp(-integrals)) * np.exp(-stripes)
    flats = np.full((1, *integrals.shape[1:]), DARK + photons)
    write_scan(integrals=integrals, data=DARK + counts, data_white=flats, theta=degrees)


def write_white_beam(light=BORED, dense=(), scatter=0, **shape):
    (whole, degrees), (iron, _) = paths(light, **shape), paths(dense, **shape)
    through = sum(
        share * np.exp(-al * (whole - iron) - fe * iron)
        for share, al, fe in zip(SHARES, ALUMINIUM, IRON, strict=True)
    )
    write_noisy(-np.log(scatter + (1 - scatter) * through), degrees)


def well_inside(light, dense=()):
    y, x = np.indices((COLUMNS, COLUMNS)) - MIDDLE
    fill = sum(sign * (np.hypot(x - a, y - b) < radius) for a, b, _, radius, sign in light)
    fill -= sum(np.hypot(x - a, y - b) < radius for a, b, _, radius, _ in dense)
    return ndimage.binary_erosion(fill == 1, iterations=4)


def unevenness(image, inside, blur=2):
    sums, counts = (ndimage.gaussian_filter(each * inside, blur) for each in (image, 1.0))
    smooth = sums[inside] / counts[inside]
    return np.ptp(np.percentile(smooth, [1, 99])) / smooth.mean()


@pytest.mark.parametrize(("is_cone", "scatter"), [(False, 0), (True, 0), (False, 0.04)])
def test_hardening_is_named_fitted_and_recorded(reconstruct, is_cone, scatter):
    write_white_beam(is_cone=is_cone, scatter=scatter, rows=6)
    flags = *KNOWN, *(CONE if is_cone else ())
    result, cupped = reconstruct(*flags)
    assert unevenness(cupped[3], well_inside(BORED)) > 0.1
    assert result["advised"] == ["beam-hardening"]
    assert "--beam-hardening auto" in result["warnings"][0]
    assert result["artefacts"]["cupping"] == pytest.approx(
        unevenness(cupped[3], well_inside(BORED)), rel=0.3
    )
    result, flat = reconstruct(*flags, "--beam-hardening=auto")
    assert unevenness(flat[3], well_inside(BORED)) < 0.03
    fitted = [
        f"--{name}={result[name.replace('-', '_')]}" for name in ("hardening-limit", "scatter")
    ]
    fitted.append("--beam-hardening=" + ",".join(map(str, result["beam_hardening"])))
    assert relative_error(reconstruct(*flags, *fitted)[1], flat) < 1e-6


def test_a_given_scatter_and_limit_follow_their_formulas(program, device):
    true = line_integrals()
    write_scan(integrals=-np.log(0.05 + 0.95 * np.exp(-true)))
    flags = "--device", device, "--scatter=0.05"
    assert corrected(program, "scan.h5", *flags)[0] == pytest.approx(true, abs=3e-4)
    views = corrected(program, "scan.h5", *flags, "--beam-hardening=1,0.5", "--hardening-limit=1")[
        0
    ]
    assert views == pytest.approx(np.where(true < 1, true + true**2 / 2, 2 * true - 0.5), abs=6e-4)


def test_a_crust_and_a_true_gradient_are_kept(reconstruct):
    crust = paths([(1, -2, ROD, 47, 0.014), (1, -2, ROD, 32, -0.003)])
    # Nested ellipses, each lighter than the last. Unlike a disc's, their views can tell.
    angles = np.deg2rad(crust[1])[:, None, None]
    t = np.arange(COLUMNS) - MIDDLE + np.zeros((2, 1))
    gradient = 0
    for scale in np.linspace(1, 0.05, 40):
        a, b = 50 * scale, 26 * scale
        reach = (a * np.cos(angles)) ** 2 + (b * np.sin(angles)) ** 2
        chords = 2 * a * b / reach * np.sqrt(np.maximum(reach - t**2, 0))
        gradient += (0.02 if scale == 1 else -2e-4 * scale) * chords
    for integrals in crust[0], gradient:
        write_noisy(integrals, crust[1])
        result, plain = reconstruct(*KNOWN)
        assert result["advised"] == []
        assert np.array_equal(reconstruct(*KNOWN, "--beam-hardening=auto")[1], plain)


def test_hardening_says_where_it_cannot_be_fitted(program):
    write_white_beam()
    info = program.json("info", "scan.h5", *KNOWN, "--columns=30:82", "--beam-hardening=auto")
    assert info["beam_hardening"] is None
    assert any("changes nothing, as the sample is wider" in text for text in info["warnings"])


@pytest.mark.parametrize("method", ["fbp", "cone", "fan", "cgls"])
def test_metal_loses_its_streaks_and_is_kept(reconstruct, method):
    diverges = method in ("cone", "fan")
    write_white_beam(dense=PINS, is_cone=diverges, rows=4, views=240)
    flags = [*KNOWN, *((*CONE, f"--geometry={method}") if diverges else ())]
    flags += ["--algorithm=cgls", "--iterations=25"] if method == "cgls" else []
    inside, pins = well_inside(BORED, PINS), ndimage.binary_dilation(well_inside(PINS))
    result, streaked = reconstruct(*flags, "--beam-hardening=auto")
    assert unevenness(streaked[1], inside) > 0.25
    assert result["advised"] == ["metal"]
    result, mended = reconstruct(*flags, "--auto-correct")
    assert result["applied"][-2:] == ["beam-hardening", "metal"]
    assert unevenness(mended[1], inside) < 0.05
    assert mended[1][pins].mean() == pytest.approx(streaked[1][pins].mean(), rel=0.03)
    assert abs(mended[1, 31, 47]) < 0.15 * mended[1][inside].mean()  # the bore
    again = reconstruct(
        *flags, "--beam-hardening=auto", f"--metal={result['metal']}", "--slices=1:2"
    )
    assert relative_error(again[1], mended[1:2]) < 1e-4


def test_metal_off_the_sources_plane(reconstruct):
    balls = [(21, -13, 12, 5, 1), (-18, 16, 12, 5, 1)]
    write_white_beam(dense=balls, is_cone=True, rows=44, views=120)
    flags = *KNOWN, *CONE, "--slices=33:34", "--beam-hardening=auto"
    inside = well_inside(BORED, balls)
    before, after = (reconstruct(*flags, *more)[1][0] for more in ([], ["--metal=auto"]))
    assert unevenness(after, inside) < min(0.07, unevenness(before, inside) / 4)
    assert after[42, 76] == pytest.approx(before[42, 76], rel=0.05)


def test_metal_changes_nothing_without_any(reconstruct, program):
    write_white_beam()
    plain = reconstruct(*KNOWN)[1]
    for value, is_warned in ("auto", False), (5, True):
        result, volume = reconstruct(*KNOWN, f"--metal={value}")
        assert np.array_equal(volume, plain)
        assert any("no part is denser" in text for text in result["warnings"]) == is_warned
    program.refuses("info", "scan.h5", "--metal=auto", "--views=:80", naming=["missing wedge"])


def test_a_sweep_refits_the_metal_for_each_hardening(program):
    write_white_beam(dense=PINS)
    flags = "scan.h5", *KNOWN, "--metal=auto", "--device=cpu", "--slices=0:1"
    program.json("sweep", *flags, "-o", "out", "--vary=scatter=0:0.02:0.02")
    program.json("reconstruct", *flags, "-o", "out.h5", "--scatter=0.02")
    with h5py.File("out/sweep.h5") as points, h5py.File("out.h5") as alone:
        assert relative_error(points["exchange/data"][1], alone["exchange/data"][:]) < 1e-4


def write_striped(stripes, is_cone=False):
    """Gives the flags that it needs."""
    parts = grains(np.random.default_rng(2), 25, 105, 0, (3, 8), 0.003)
    parts[:, 2] = ROD
    degrees = np.arange(400 if is_cone else 300) * (0.9 if is_cone else 0.6)
    vectors = cones.orbit(degrees, 800 if is_cone else None)
    integrals = shadows([(5, -7, ROD, 115, 0.005), *parts], vectors, 2, 256, not is_cone)
    write_noisy(integrals, degrees, stripes=stripes)
    cone = "--geometry=cone", "--source-distance=800", "--detector-distance=800", "--pixel-size=2"
    return "--center=127.5", "--align=off", "--mask-circle=0.75", *(cone if is_cone else ())


SOFT = ndimage.gaussian_filter1d(np.random.default_rng(1).normal(0, 0.03, (2, 256)), 2.5)
DUST = 0.04 * np.exp(-(((np.arange(256) - 75) / 4) ** 2))


@pytest.mark.parametrize(("stripes", "is_cone"), [(SOFT, False), (SOFT, True), (DUST, False)])
def test_soft_rings_are_cut(reconstruct, stripes, is_cone):
    flags = write_striped(0, is_cone)
    result, clean = reconstruct(*flags)
    assert result["advised"] == []
    assert relative_error(reconstruct(*flags, "--rings=auto")[1], clean) < 0.01
    write_striped(stripes, is_cone)
    (result, ringed), (_, mended) = reconstruct(*flags), reconstruct(*flags, "--rings=auto")
    assert relative_error(ringed, clean) > 2.5 * relative_error(mended, clean)
    assert result["advised"] == ["rings"] or stripes is DUST
    assert reconstruct(*flags, "--auto-correct", "--rings=off")[0]["advised"] == []


@pytest.mark.parametrize("algorithm", ["tv", "lbfgs"])
def test_a_solver_fits_the_offsets(reconstruct, algorithm):
    flags = *write_striped(0), "--algorithm", algorithm, "--regularization=4", "--slices=0:1"
    clean = reconstruct(*flags)[1]
    assert relative_error(reconstruct(*flags, "--fit-offsets")[1], clean) < 0.015
    write_striped(SOFT)
    before, after = (reconstruct(*flags, *more)[1] for more in ([], ["--fit-offsets"]))
    assert relative_error(before, clean) > 1.8 * relative_error(after, clean)


@pytest.mark.parametrize(
    "parts",
    [
        [(0, 0, ROD, 40, 0.02), (0, 0, ROD, 36, -0.02)],
        [(0.7, -1.1, ROD, 40, 0.02), (0.7, -1.1, ROD, 36, -0.02)],
        [(x, 0.3 * x + 2, ROD, 1.5, 0.02) for x in range(-40, 41)],
        [(x, y, ROD, 4.5, 0.02) for x in range(-33, 34, 11) for y in range(-30, 31, 12)],
    ],
    ids=["capillary", "wavering capillary", "sheet", "packing"],
)
def test_rings_spare_what_looks_like_them(reconstruct, parts):
    write_noisy(*paths(parts))
    result, plain = reconstruct(*KNOWN)
    assert result["advised"] == []
    assert relative_error(reconstruct(*KNOWN, "--rings=auto")[1], plain) < 0.04


def test_a_column_with_a_wrong_dark_level_is_straightened(program, device):
    true = line_integrals([(25, 0, None, 20, 0.04)], rows=1)
    wrong = true.copy()
    wrong[..., 40] = -np.log((np.exp(-true[..., 40]) - 0.03) / 0.97)
    write_scan(integrals=wrong)
    views = corrected(program, "scan.h5", "--device", device, "--center=63.5", "--rings=auto")[0]
    assert np.std((views - true)[..., 40]) < 0.2 * np.std((wrong - true)[..., 40])


@pytest.mark.parametrize("width", [3, 7])
def test_wide_spots_are_named_and_removed(program, device, width):
    true = line_integrals([(9, -4, None, 30, 0.02)], rows=8)
    spotted = true.copy()
    for view in range(5, 180, 20):
        spotted[view, 1 : 1 + width, 40 + view // 5 :][:, :width] -= 0.45
    write_scan(integrals=true, data=DARK + (FLAT - DARK) * np.exp(-spotted))
    views, _, warnings = corrected(program, "scan.h5", "--device", device, "--no-drop-views")
    assert any("--zingers" in text for text in warnings)
    views = corrected(program, "scan.h5", "--device", device, "--auto-correct")[0]
    assert abs(views - true).max() < 0.03


def test_zingers_go_from_an_interlaced_scan_and_the_sample_stays(program, device):
    degrees = np.arange(300) * 111.246 % 180
    rods = [(0, 0, None, 30, 0.02), (40, 0, None, 10, 0.06), (-30, 25, None, 10, 0.06)]
    true = line_integrals(rods, degrees, 1)
    spotted = true.copy()
    spotted[[5, 90, 200], 0, 4:9] -= 0.45
    write_scan(integrals=true, data=DARK + (FLAT - DARK) * np.exp(-spotted), theta=degrees)
    flags = "--device", device, "--center=63.5", "--align=off", "--no-beam-drift", "--zingers"
    error = corrected(program, "scan.h5", *flags)[0] - true
    assert abs(error[spotted != true]).max() < 0.01
    assert np.linalg.norm(error) < 0.002 * np.linalg.norm(true)


@pytest.mark.parametrize("step", [1, 3, 111.246])
def test_gaps_that_open_for_one_view_are_no_spots(program, step):
    degrees = np.arange(180 if step != 3 else 60) * step % 180
    places = range(-72, 73, 16)
    rods = [(x, y, None, 5.5, 0.03) for x in places for y in places]
    write_scan(integrals=line_integrals(rods, degrees, 4, 256, 127.5), theta=degrees)
    assert program.json("info", "scan.h5", "--center=127.5", "--align=off")["advised"] == []


@pytest.mark.parametrize("seed", range(20))
def test_clean_scans_get_no_advice(program, seed):
    rng = np.random.default_rng(seed)
    body = *rng.uniform(-4, 4, 2), 0, rng.uniform(30, 48), 0.012
    parts = grains(rng, rng.integers(3, 40), 28, 4, (2, 7), rng.choice([0.005, 0.02, 0.08]))
    write_noisy(*paths([body, *parts], seed % 4 == 0, 4), rng.choice([2000, 30000]), seed)
    info = program.json("info", "scan.h5", *KNOWN, *(() if seed % 4 else CONE), "--auto-correct")
    assert not {"zingers", "rings", "beam-hardening", "metal"} & set(info["applied"])


@pytest.mark.parametrize("flags", [[], ["--flip-rows", "--columns=4:"]])
def test_eigenflats_follow_stripes_that_move(program, device, flags):
    rng = np.random.default_rng(0)
    true = line_integrals(cones.MARKERS, np.arange(0, 180, 3), 32, 56, 27.5)
    y, x = np.indices((32, 56))

    def beams(count):
        drift = rng.normal(0, 0.8, (count, 1, 1))
        return 20000 * (1 + 0.1 * np.sin((y + drift) / 2 + x / 30))

    counts, flats = rng.poisson(beams(60) * np.exp(-true)), rng.poisson(beams(16))
    write_scan(integrals=true, data=counts + DARK, data_white=flats + DARK)
    true = true[:, ::-1, 4:] if flags else true
    flags = "--device", device, "--center=27.5", "--align=off", *flags
    errors = [
        np.std(corrected(program, "scan.h5", *flags, *more)[0] - true)
        for more in ([], ["--eigenflats"])
    ]
    noise = np.sqrt(np.exp(true).mean() / 20000)
    assert errors[0] > 3 * noise
    assert errors[1] < 1.2 * noise


def test_eigenflats_need_flats_that_differ(program):
    write_scan()
    program.refuses("info", "scan.h5", "--eigenflats", naming=["4 flats or more", "has 3"])
    write_scan(data_white=np.random.default_rng(0).poisson(FLAT, (12, 2, 128)))
    plain, followed = (corrected(program, "scan.h5", *more)[0] for more in ([], ["--eigenflats"]))
    assert np.array_equal(plain, followed)


LENS = "xcenter = 33.5\nycenter = 20.25\nfactor0 = 1.01\nfactor1 = -2e-4\nfactor2 = -3.5e-05\n"
PLAIN = "--input-kind=attenuation", "--center=31.5", "--align=off", "--no-beam-drift"


def write_distorted(lens=LENS):
    """Gives the frame that a right lens would have recorded."""

    def scene(x, y):
        return 1 + 0.3 * np.sin(x / 4) * np.cos(y / 5)

    y, x = np.indices((48, 64))
    radius = np.hypot(x - 33.5, y - 20.25)
    stretch = 1.01 - 2e-4 * radius - 3.5e-5 * radius**2
    frames = np.array([scene(x, y)] * 4, "f4")
    write_scan(integrals=frames, data=frames, data_white=None, data_dark=None)
    Path("lens.txt").write_bytes(lens.encode())
    return scene(33.5 + stretch * (x - 33.5), 20.25 + stretch * (y - 20.25))


def test_a_lens_is_undone(program, device):
    true = write_distorted()
    flags = *PLAIN, "--device", device, "--distortion=lens.txt"
    assert corrected(program, "scan.h5", *flags)[0][0] == pytest.approx(true, abs=0.002)
    some = corrected(program, "scan.h5", *flags, "--rows=44:46", "--flip-columns")[0][0]
    assert some == pytest.approx(true[44:46, ::-1], abs=0.002)
    turned = corrected(program, "scan.h5", *flags, "--transpose-frames")[0][0]
    assert turned == pytest.approx(true.T, abs=0.002)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# lens 2\r\n" + LENS.replace("\n", "\r\n").replace(" = ", " : "),
        LENS.replace(".", ",").replace(" = ", ";"),
        LENS.replace(" = ", ",").upper(),
        "".join(reversed(LENS.splitlines(keepends=True))),
        '{"xcenter": 33.5, "ycenter": 20.25, "list_fact": [\n1.01,\n-2e-4,-3.5e-05]}',
    ],
)
def test_a_lens_as_people_save_it(program, text):
    true = write_distorted(text)
    views = corrected(program, "scan.h5", *PLAIN, "--distortion=lens.txt")[0]
    assert views[0] == pytest.approx(true, abs=0.002)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "must give xcenter"),
        (LENS.replace("factor1", "factor3"), "none left out"),
        (LENS.replace("1.01", "1.0.1"), "line 3: '1.0.1' is not a number"),
        (LENS + "xcenter = 3\n", "line 6: this value was already given"),
        (LENS.replace("-2e-4", "-0.2"), "of 64 x 48 pixels"),
    ],
)
def test_a_bad_lens_is_refused(program, text, named):
    write_distorted(text)
    program.refuses("info", "scan.h5", *PLAIN, "--distortion=lens.txt", naming=["lens.txt", named])


def test_the_report_shows_before_and_after(program):
    write_white_beam()
    for flags in [], ["--auto-correct"], ["--rings=auto"]:
        words = "scan.h5", "-o", "out.h5", "--overwrite", "--report=page.html", *KNOWN, *flags
        program.json("reconstruct", *words)
        assert ("Before and after" in Path("page.html").read_text()) == bool(flags)


def test_the_helsinki_disc_becomes_even(program, real_scans, reconstruct):
    flags = ["--geometry=fan", "--source-distance=410.66", "--detector-distance=143.08"]
    flags += ["--pixel-size=0.2", "--input-kind=attenuation", "--center=279.5", "--align=off"]
    image = reconstruct(*flags, "--auto-correct", scan=real_scans / "htc2022_ta.h5")[1][0]
    plastic = ndimage.binary_erosion(ndimage.gaussian_filter(image, 2) > 0.02, iterations=8)
    assert plastic.sum() > 100_000
    assert unevenness(image, plastic, 7) < 0.04  # within 2% of its mean
