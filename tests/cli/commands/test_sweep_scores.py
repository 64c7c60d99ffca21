"""A sweep's scores, its best point and its page."""

import json
import shutil
import subprocess
from pathlib import Path

import cones
import h5py
import numpy as np
import pytest
from pages import NASTY, Page, column, read_table
from scans import line_integrals, read_volume, relative_error, write_scan
from scipy import ndimage

pytestmark = pytest.mark.lengthy

SWEEP = ("sweep", "scan.h5", "-o", "out")


def simulate(program):
    flags = ["--columns=64", "--rows=5", "--views=64", "--center=33", "--photons=3000"]
    program.json("simulate", "-o", "scan.h5", *flags)
    with h5py.File("scan.h5") as file:
        return file["simulation/volume"][:]


def test_scores_follow_their_formulas(program):
    truth = simulate(program)[1:3]
    words = ["--vary=center=31:35:1", "--slices=1:3", "--truth=scan.h5", "--device=cpu"]
    best = program.json(*SWEEP, *words)["best"]
    points = read_volume("out/sweep.h5").astype(float)
    edges = [[ndimage.sobel(s, 0) ** 2 + ndimage.sobel(s, 1) ** 2 for s in p] for p in points]
    assert column("sharpness") == pytest.approx(np.mean(edges, (1, 2, 3)) ** 0.5, rel=1e-6)
    assert column("truth_error") == pytest.approx([relative_error(p, truth) for p in points])
    assert (best["flags"], best["by"], best["row"]) == ("--center=33", "truth_error", 2)

    low, high = np.percentile(points[:, 1], [0.5, 99.5])
    ends = (low - (high - low) / 2, high + (high - low) / 2)
    shares = [np.histogram(np.clip(p, *ends), 256, ends)[0] / p.size for p in points]
    entropies = [-(s[s > 0] * np.log2(s[s > 0])).sum() for s in shares]
    assert column("entropy") == pytest.approx(entropies, abs=0.02)


def test_the_residual_of_fbp_is_that_of_its_projections(program, device):
    degrees = np.arange(60) * 3.0
    data = line_integrals([(2, 3, None, 12, 0.02)], degrees, 1, 48, 24)
    write_scan(integrals=data)
    flags = [f"--device={device}", "--precision=fp32"]
    program.json(*SWEEP, "--vary=center=22,24,25", *flags)
    for row in read_table():
        center = f"--center={row['center']}"
        program.json("reconstruct", "scan.h5", "-o", "one.h5", "--overwrite", center, *flags)
        words = ["--like=scan.h5", "--pixel-size=1", "--overwrite", center, *flags]
        program.json("project", "one.h5", "-o", "again.h5", *words)
        expected = relative_error(read_volume("again.h5"), data)
        assert float(row["residual"]) == pytest.approx(expected, rel=2e-3)


def test_held_out_errors_are_those_that_auto_chooses_by(program, device):
    simulate(program)
    flags = ["--algorithm=tv", "--iterations=8", "--center=33", "--slices=2:3"]
    flags += [f"--device={device}", "--precision=fp32"]
    curve = program.json("reconstruct", "scan.h5", "-o", "one.h5", *flags)["regularization_curve"]
    weights = ",".join(map(str, curve["values"]))
    words = ["--vary=center=31,33", f"--vary=regularization={weights}", "--vary=iterations=3,8"]
    best = program.json(*SWEEP, *flags, *words, "--holdout")["best"]
    errors = column("holdout_error").reshape(2, -1, 2)
    assert errors[1, :, 1] == pytest.approx(curve["errors"], rel=1e-3)
    assert (best["by"], best["row"]) == ("holdout_error", errors.argmin())
    assert best["flags"].startswith("--center=33")


def test_fdk_is_scored_on_rays_that_its_slices_explain(program, device):
    cones.write_orbit(np.arange(0, 360, 4))
    flags = ["--geometry=cone", "--source-distance=150", "--detector-distance=150"]
    words = ["--pixel-size=2", f"--device={device}", "--slices=19:20", "--holdout"]
    program.json(*SWEEP, *flags, *words, "--vary=center=25.5,27.5,29.5")
    for score in ("residual", "holdout_error"):
        wrong, right, also_wrong = column(score)
        assert right < 0.5 * min(wrong, also_wrong)
    assert column("residual")[1] < 0.1


@pytest.mark.parametrize("binning", [1, 4])
def test_the_centre_of_a_noisy_full_turn_is_the_best(program, binning):
    scan = "--columns=128", "--rows=4", "--views=200", "--arc=360", "--photons=500"
    program.json("simulate", "-o", "scan.h5", *scan, "--center=65.25")
    flags = "--vary=center=63:67:0.25", f"--bin={binning}", "--align=off"
    assert "65.25" in program.json("sweep", "scan.h5", "-o", "out", *flags)["best"]["flags"]


def test_entropy_finds_the_centre_of_a_real_tooth(program, real_scans):
    words = ("sweep", real_scans / "aps_tooth.h5", "-o", "out", "--vary=center=290:302:1")
    report = program.json(*words)
    assert (report["best"]["flags"], report["warnings"]) == ("--center=296", [])


def test_the_best_config_reconstructs_the_best_point(program):
    simulate(program)
    Path("a #1.txt").write_text("\n".join(str(view * 180 / 64) for view in range(64)))
    words = ["--angles=a #1.txt", "--pixel-size=0.5mm", "--algorithm=sart", "--device=cpu"]
    words += ["--vary=iterations=1,auto", "--vary=zingers=false,true", "--best-by=residual"]
    best = program.json(*SWEEP, *words, "--threads=1", "--slices=2:3")["best"]
    assert best["row"] == column("residual").argmin()
    config = Path("out/best.cfg").read_text()
    assert not any(word in config for word in ("auto", "threads", "device"))
    words = ("reconstruct", "scan.h5", "-o", "all.h5", "--config=out/best.cfg", "--device=cpu")
    assert program.json(*words)["warnings"] == []
    point = read_volume("out/sweep.h5")[best["row"], 0]
    assert relative_error(read_volume("all.h5")[2], point) < 1e-4


def test_the_best_config_keeps_the_grid_that_was_scored(program):
    simulate(program)
    words = ["--center=33", "--device=cpu", "--best-by=residual"]
    assert program.json(*SWEEP, *words, "--vary=filter=hann,ramp")["best"]["row"] == 1
    assert "volume-size" not in Path("out/best.cfg").read_text()
    words[-1] = "--best-by=sharpness"
    best = program.json(*SWEEP, *words, "--vary=bin=2,1", "--overwrite")["best"]
    assert best["flags"] == "--bin=1"
    program.json("reconstruct", "scan.h5", "-o", "all.h5", "--config=out/best.cfg", "--device=cpu")
    point = read_volume("out/sweep.h5")[1, 0]
    assert min(relative_error(own, point) for own in read_volume("all.h5")) < 1e-5


def test_the_centre_of_an_offset_scan_is_found_by_the_residual(program):
    degrees = np.arange(0, 360, 1.5)
    balls = [(0, 0, None, 60, 0.01), (5, 3, None, 6, 0.02), (-30, 25, None, 9, 0.02)]
    write_scan(integrals=line_integrals(balls, degrees, 1, 96, 18), theta=degrees)
    best = program.json(*SWEEP, "--vary=center=14:22:1")["best"]
    assert (best["by"], best["flags"]) == ("residual", "--center=18")


def test_a_finished_sweep_is_scored_again_without_computing(program):
    simulate(program)
    first = program.json(*SWEEP, "--vary=center=33:37:2")
    assert any("end of its range" in warning for warning in first["warnings"])
    again = program.json(*SWEEP, "--vary=center=33:37:2", "--truth=scan.h5")
    assert (again["computed"], again["best"]["by"]) == (0, "truth_error")
    assert column("truth_error").argmin() == 0


def test_the_page_has_every_point_on_one_grey_scale(program):
    write_scan(integrals=line_integrals(degrees=np.arange(0, 180, 4), rows=1))
    words = ["--vary=beam-hardening=1,0;0.5,0", "--vary=filter=ramp,hann", "--center=63.5"]
    program.json(*SWEEP, *words, "--volume-size=600,100")
    page = Page()
    assert page.fetches_nothing()
    assert [tag["name"] for tag in page.all("input")] == ["beam-hardening", "filter"]
    whole, middles = page.pictures(), page.pictures("data-middle")
    assert [picture.shape for picture in whole + middles] == [(50, 300)] * 4 + [(100, 512)] * 4
    values = read_volume("out/sweep.h5")[:, 0, :, 44:556]
    shown = (np.array(middles) > 0) & (np.array(middles) < 255)
    assert np.corrcoef(values[shown], np.array(middles)[shown])[0, 1] > 0.9999
    assert middles[2][50, 256] < 0.8 * middles[0][50, 256]


def test_names_stay_text(program):
    write_scan(f"{NASTY}.h5", line_integrals(degrees=np.arange(0, 180, 10)))
    names = [f"{NASTY.replace(';', '')}.txt", "-2+3.txt"]
    for name in names:
        Path(name).write_text("\n".join(map(str, range(0, 180, 10))))
    program.json("sweep", f"{NASTY}.h5", "-o", "out", f"--vary=angles={';'.join(names)}")
    page = Page()
    assert len(page.all("script")) == 1
    assert NASTY in page.text
    assert [tag["label"] for tag in page.all("option")] == names
    assert [row["angles"] for row in read_table()] == [f"'{name}" for name in names]


DRIVER = """<script>
const seen = [];
const look = () => seen.push({
  flags: document.getElementById("flags").textContent,
  point: document.querySelector("#sheet .chosen").id,
  shows: document.getElementById("whole").src === document.querySelector(".chosen img").src,
  sliders: [...document.querySelectorAll("input")].map((slider) => slider.value).join(),
  entropy: document.querySelector("[data-name=entropy] td").textContent,
  dots: document.querySelectorAll("#plots circle").length,
});
look();
document.querySelector("input").value = 0;
document.querySelector("input").dispatchEvent(new Event("input"));
look();
document.getElementById("point-4").click();
look();
document.body.textContent = JSON.stringify(seen);
</script>"""


def test_the_sliders_work_in_a_browser(program):
    browser = shutil.which("chromium") or pytest.skip("there is no chromium")
    simulate(program)
    program.json(*SWEEP, "--vary=center=31:35:2", "--vary=filter=ramp,hann", "--truth=scan.h5")
    best = column("truth_error").argmin()
    Path("driven.html").write_text(Path("out/index.html").read_text() + DRIVER)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    words = ["--headless", "--no-sandbox", "--user-data-dir=profile", "--dump-dom", *offline]
    done = subprocess.run(
        [browser, *words, Path("driven.html").resolve().as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    )
    seen = json.loads(done.stdout.partition("<body>")[2].partition("</body>")[0])
    for view, index in zip(seen, (best, best % 2, 4), strict=True):
        row = read_table()[index]
        assert float(view.pop("entropy")) == pytest.approx(float(row["entropy"]), rel=1e-5)
        assert view == {
            "flags": f"--center={row['center']} --filter={row['filter']}",
            "point": f"point-{index}",
            "shows": True,
            "sliders": f"{index // 2},{index % 2}",
            "dots": 4 * (3 + 2),
        }
