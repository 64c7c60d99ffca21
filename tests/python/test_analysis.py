"""The analyses of arrays, against SciPy and scikit-image."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu
from skimage.morphology import h_minima, local_minima
from skimage.segmentation import find_boundaries, watershed

import astra_c

SHAPES = [(301, 203), (41, 50, 67)]
pytestmark = pytest.mark.parametrize("shape", SHAPES, ids=["2d", "3d"])


def hills(shape, sigma=3.0):
    noise = np.random.default_rng(0).standard_normal(shape)
    smooth = ndimage.gaussian_filter(noise, sigma)
    return (smooth / smooth.std()).astype(np.float32)


def components(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


def flooded(heights, markers=None, mask=None):
    return watershed(heights, markers, connectivity=heights.ndim, mask=mask)


def assert_differ_only_at_ridges(ours, theirs):
    ridges = ndimage.binary_dilation(find_boundaries(theirs, theirs.ndim))
    assert ridges.mean() < 0.7
    assert np.array_equal(ours[~ridges], theirs[~ridges])
    assert np.mean(ours != theirs) < 0.005


def test_sobel_is_scipys(shape, device):
    image = hills(shape, 0.5)
    right = ndimage.generic_gradient_magnitude(image.astype(float), ndimage.sobel)
    np.testing.assert_allclose(astra_c.sobel(image, device=device), right, atol=2e-7 * right.max())
    counts = np.round(10 * image)
    squares = sum(ndimage.sobel(counts, axis) ** 2 for axis in range(len(shape)))
    assert np.array_equal(astra_c.sobel(counts, device=device), np.sqrt(squares))


def test_distances_are_scipys(shape, device):
    inside, spacing = hills(shape) > -1.5, (2.5, 1, 0.7)[: len(shape)]
    right = ndimage.distance_transform_edt(inside)
    assert np.array_equal(astra_c.distance_transform(inside, device=device), right.astype("f4"))
    np.testing.assert_allclose(
        astra_c.distance_transform(inside, spacing=spacing, device=device),
        ndimage.distance_transform_edt(inside, spacing),
        rtol=3e-7,
    )


def test_the_watershed_is_scikit_images(shape, device):
    heights = hills(shape)
    assert np.array_equal(astra_c.watershed(heights, device=device), flooded(heights))


def test_markers_and_a_mask_act_as_in_scikit_image(shape, device):
    heights, markers = hills(shape), np.zeros(shape, np.int32)
    mask = hills(shape, 6) > -1
    markers.flat[np.random.default_rng(1).choice(markers.size, 12)] = np.arange(12) % 9 + 1
    markers[:5, :9] = 100
    ours = astra_c.watershed(heights, markers=markers, mask=mask, device=device)
    assert_differ_only_at_ridges(ours, flooded(heights, markers, mask))


@pytest.mark.parametrize("depth", [0.6, 1.5])
def test_merging_keeps_just_the_h_minima(shape, device, depth):
    heights = hills(shape)
    deep = components(h_minima(heights.astype(float), depth))
    ours = astra_c.watershed(heights, min_depth=depth, device=device)
    names = np.append(0, ndimage.maximum(ours, deep, np.arange(deep.max()) + 1))
    assert 3 < deep.max() < flooded(heights).max()
    assert sorted(names) == list(range(ours.max() + 1))
    assert_differ_only_at_ridges(ours, names[flooded(heights, deep)])


def test_flat_regions_keep_their_minima(shape, device):
    terraces = np.round(2 * hills(shape))
    minima, ours = components(local_minima(terraces)), astra_c.watershed(terraces, device=device)
    assert np.array_equal(ours[minima > 0], minima[minima > 0])
    assert np.array_equal(np.unique(ours), np.arange(minima.max()) + 1)
    assert np.all(astra_c.watershed(np.ones(shape), device=device) == 1)


def test_markers_share_a_flat_image_by_distance(shape, device):
    seeds = np.random.default_rng(2).integers(0, shape, (7, len(shape)))
    markers = np.zeros(shape, np.int32)
    markers[tuple(seeds.T)] = np.arange(7) + 1
    ours = astra_c.watershed(np.zeros(shape), markers=markers, device=device)
    places = np.argwhere(ours >= 0)
    strides = abs(places - seeds[ours.ravel() - 1]).max(axis=1)
    assert np.array_equal(strides, KDTree(seeds).query(places, p=np.inf)[0])


def test_objects_are_the_components_above_otsus_threshold(shape, device):
    image = np.tanh(3 * hills(shape) - 3)
    smooth = ndimage.gaussian_filter(image, 1.2)
    right = components(smooth > threshold_otsu(smooth, 4096))
    ours = astra_c.find_objects(image, smooth=1.2, min_size=1, device=device)
    assert np.mean((ours > 0) != (right > 0)) < 2e-4
    assert np.array_equal(ours, components(ours > 0))
    faces = astra_c.find_objects(
        image, threshold=0, smooth=0, invert=True, connectivity="faces", device=device
    )
    assert np.array_equal(faces, ndimage.label(image <= 0)[0])


def test_a_clean_image_loses_no_speck_and_a_noisy_one_gains_none(shape, device):
    clean = np.zeros(shape, np.float32)
    clean[..., 10:25, 5:20] = clean[..., 30:45, 30:55] = 1
    noisy = clean + np.random.default_rng(3).normal(0, 0.5, shape)
    assert astra_c.find_objects(noisy, threshold=0.5, device=device).max() == 2
    assert astra_c.find_objects(noisy, threshold=0.5, smooth=0, device=device).max() > 50
    clean[(2,) * len(shape)], clean[(15,) * len(shape)] = 1, 0
    assert np.array_equal(astra_c.find_objects(clean, device=device), components(clean > 0))
    cleaned = astra_c.find_objects(clean, min_size=2, device=device)
    assert (cleaned.max(), cleaned[(2,) * len(shape)], cleaned[(15,) * len(shape)]) == (2, 0, 1)


@pytest.mark.parametrize("kind", ["binary", "grey"])
def test_fine_structure_is_not_taken_for_noise(shape, device, kind):
    away = np.linalg.norm(np.indices((36,) * len(shape)) % 6 - 2.5, axis=0)
    image = away < 2.2 if kind == "binary" else np.clip(3 - away, 0, 1)
    assert astra_c.find_objects(image, device=device).max() == 6 ** len(shape)


@pytest.mark.parametrize("outliers", [[1e3], [-9999, 1e6], [50] * 20])
def test_outliers_do_not_set_the_threshold(shape, device, outliers):
    image = np.tanh(3 * hills(shape) - 2) + 0.1 * hills(shape, 0)
    right = astra_c.find_objects(image, device=device) > 0
    image.flat[np.arange(len(outliers)) * 1013] = outliers
    assert (
        np.mean((astra_c.find_objects(image, device=device) > 0) != right) < 0.01
    )  # each may leave a blob


def test_a_hot_voxel_does_not_drown_the_gradient(shape, device):
    image = sum(index // 17 for index in np.indices(shape)) % 2.0
    image[(8,) * len(shape)] = 1e4
    labels = astra_c.find_objects(image, gradient=True, device=device)
    middles = labels[(slice(8, None, 17),) * len(shape)]
    assert len(np.unique(middles)) == middles.size


def test_a_small_sample_in_much_air_is_no_outlier(shape, device):
    image = 0.02 * hills(shape, 0)
    image[(slice(10, 15),) * len(shape)] += 1
    assert np.array_equal(astra_c.find_objects(image, device=device), image > 0.5)


def test_small_parts_of_a_split_are_dropped_too(shape, device):
    places, beside = np.moveaxis(np.indices(shape), 0, -1) - 20, 13 * np.eye(len(shape))[-1]
    large, small = (
        np.linalg.norm(places - at, axis=-1) < radius for at, radius in [(0, 10), (beside, 5)]
    )
    for least, count in [(1, 2), (1.5 * small.sum(), 1)]:
        found = astra_c.find_objects(large | small, split=True, min_size=int(least), device=device)
        assert found.max() == count


@pytest.mark.parametrize("method", [{}, {"split": True}, {"gradient": True}])
def test_what_is_masked_has_no_part(shape, device, method):
    image, mask = np.tanh(3 * hills(shape, 4)) + 0.3 * hills(shape, 0), hills(shape, 8) < 0.5
    results = [
        astra_c.find_objects(np.where(mask, image, outside), mask=mask, device=device, **method)
        for outside in (0, 1e4 * hills(shape, 0), np.nan)
    ]
    assert all(np.array_equal(other, results[0]) for other in results[1:])
    assert (results[0].max() > 2, results[0][~mask].any()) == (True, False)
    assert "gradient" not in method or results[0][mask].all()


def test_measurements_are_scipys(shape, device):
    values = hills(shape)
    labels = components(values > 1)
    index, found = (
        np.arange(labels.max()) + 1,
        astra_c.measure_objects(labels, values, device=device),
    )
    assert np.array_equal(found.voxels, np.bincount(labels.ravel())[1:])
    np.testing.assert_allclose(found.means, ndimage.mean(values, labels, index), rtol=1e-9)
    np.testing.assert_allclose(found.centroids, ndimage.center_of_mass(labels > 0, labels, index))
    boxes = [[[side.start, side.stop] for side in box] for box in ndimage.find_objects(labels)]
    assert found.boxes.tolist() == boxes
    values[labels == 0], values[labels == 1], values[labels == 2] = np.nan, 1e37, np.inf
    means = astra_c.measure_objects(labels, values, device=device).means
    np.testing.assert_allclose(means, [1e37, np.nan, *found.means[2:]], rtol=1e-7)


def centroids(density, sites):
    places, weights = np.argwhere(density > 0), density[density > 0]
    nearest = KDTree(sites).query(places)[1]
    moments = [np.bincount(nearest, weights * along) for along in places.T]
    return np.stack(moments, axis=1) / np.bincount(nearest, weights)[:, None]


def lloyds_evaluations(density, sites):
    for count in range(1, 1000):
        sites, before = centroids(density, sites), sites
        if np.linalg.norm(sites - before, axis=1).max() <= 0.5:
            return count
    raise AssertionError("Lloyd's method did not end")


@pytest.mark.parametrize("kind", ["even", "peaked"])
def test_cells_are_centroidal_sooner_than_by_lloyds_method(shape, device, kind):
    squares = sum(
        (index / size - 0.4) ** 2 for index, size in zip(np.indices(shape), shape, strict=True)
    )
    density = np.exp(-12 * squares * (kind == "peaked"))
    first = astra_c.find_cells(density, 30, max_evaluations=1, device=device).sites
    cells = astra_c.find_cells(density, first, device=device)
    assert np.linalg.norm(centroids(density, cells.sites) - cells.sites, axis=1).max() <= 0.5
    assert cells.evaluations < lloyds_evaluations(density, first)
    assert np.array_equal(np.unique(cells.labels), np.arange(30) + 1)


def test_a_gpu_gives_the_cpus_bits_every_time(shape, gpu):
    smooth, spacing = hills(shape), (1.7, 1, 1.2)[: len(shape)]
    noisy = np.tanh(3 * smooth) + 0.4 * hills(shape, 0)
    markers = components(smooth < -2)

    def results(device):
        cells = astra_c.find_cells(noisy, 40, spacing=spacing, device=device)
        split = astra_c.find_objects(noisy, split=True, spacing=spacing, device=device)
        return [
            astra_c.sobel(noisy, device=device),
            astra_c.distance_transform(smooth + 1, spacing=spacing, device=device),
            astra_c.watershed(noisy, min_depth=0.5, device=device),
            astra_c.watershed(np.round(smooth), device=device),
            astra_c.watershed(np.round(4 * noisy), markers=markers, device=device),
            astra_c.find_objects(noisy, gradient=True, mask=smooth < 1, device=device),
            astra_c.measure_objects(split, noisy, device=device).means,
            split,
            cells.sites,
            cells.labels,
        ]

    right = results("cpu")
    for _ in range(3):
        assert all(map(np.array_equal, results(gpu), right))


def test_mistakes_are_named(shape):
    image = np.ones(shape)
    for naming, mistake in {
        "fit int32": lambda: astra_c.watershed(image, markers=image),
        "one for each axis": lambda: astra_c.distance_transform(image, spacing=[1]),
        "from file to file": lambda: astra_c.find_objects(image, table="t.csv"),
        "indices": lambda: astra_c.find_cells(image, [1, 2]),
        "add split=True": lambda: astra_c.find_objects(image, markers=image.astype(int)),
    }.items():
        with pytest.raises(astra_c.BadInputError, match=naming):
            mistake()
