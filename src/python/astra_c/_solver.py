"""The iterative solvers. docs/solvers.md has their formulas."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from ._arrays import Array, Context, Operand, await_pending_work, empty_like
from ._calls import BadInputError, Handle, Listener, Progress, Resource, call, choice, ffi, lib

if TYPE_CHECKING:
    from ._projector import Projector

WITH_PRIOR = "tv", "lbfgs", "discrete"
DIMENSIONS = {None: lib.ASTRA_PRIOR_AS_OPERATOR, 2: lib.ASTRA_PRIOR_2D, 3: lib.ASTRA_PRIOR_3D}


def _own_prior(
    name: str, own: Callable[..., Any], context: Context, model: Array, raised: list[BaseException]
) -> Any:
    """The C function for one of the caller's, which works on an array of the caller's own kind."""
    array = empty_like(model, tuple(model.shape))
    shared = Operand(context, lib.ASTRA_VOLUME, array, "the volume", is_written=True)

    def apply(_: Any, volume: Any, *rest: Any) -> int:
        call(lib.astra_array_copy, shared.pointer, volume)
        shared.fetch()
        if (result := own(array, *rest[:-1])) is not None:
            if tuple(result.shape) != tuple(array.shape):
                raise BadInputError(
                    f"the {name} gave the shape {tuple(result.shape)}, not {tuple(array.shape)}"
                )
            array[...] = result.detach() if hasattr(result, "detach") else result
        await_pending_work(context, array)
        shared.send()
        call(lib.astra_array_copy, volume, shared.pointer)
        return int(lib.ASTRA_OK)

    signature = dict(ffi.typeof("astra_solver_options").fields)[name].type
    return ffi.callback(
        signature, apply, error=lib.ASTRA_CANCELLED, onerror=lambda _, why, __: raised.append(why)
    )


class Solver(Resource):
    """One of "sirt", "cgls", "sart", "mlem", "tv", "lbfgs" and "discrete".

    Its keywords are astra_solver_options, and `levels` is their number or their values. `proximal`
    and `denoiser` get an array like `volume`, and change it or give a new one.

    `volume` is the first guess, and is updated in place; without it the solver starts from zeros.
    Write to none of the arrays while the solver is in use.
    """

    def __init__(
        self,
        projector: "Projector",
        sinogram: Array,
        algorithm: str,
        *,
        volume: Array | None = None,
        volume_mask: Array | None = None,
        sinogram_mask: Array | None = None,
        min: float | None = -math.inf,
        max: float | None = math.inf,
        tolerance: float = 0,
        relaxation: float = 0,
        subsets: int = 0,
        regularization: float | str | None = None,
        prior: str = "auto",
        prior_dimensions: int | None = None,
        huber_delta: float = 0,
        photon_weights: bool = False,
        fit_offsets: bool = False,
        levels: int | Sequence[float] = 0,
        prior_mask: Array | None = None,
        time_regularization: float = 0,
        proximal: Callable[[Array, float], Array | None] | None = None,
        denoiser: Callable[[Array], Array | None] | None = None,
    ) -> None:
        if prior_dimensions not in DIMENSIONS:
            raise BadInputError(f"prior_dimensions is {prior_dimensions!r}; it must be 2 or 3")
        if projector._is_too_narrow:
            raise BadInputError(
                "the sample is wider than the scan's own grid, and would be piled onto its sides; "
                "give the projector a Grid as wide as the sinogram, or call its solve "
                "with no first guess or mask"
            )
        has_prior = algorithm in WITH_PRIOR and prior != "none"
        chooses = regularization == "auto" or (has_prior and regularization is None)
        if not chooses and (isinstance(regularization, str) or (regularization or 0) < 0):
            raise BadInputError(f'regularization is {regularization!r}; give 0 or more, or "auto"')
        options: dict[str, Any] = {
            "algorithm": choice("algorithm", algorithm),
            "min": -math.inf if min is None else min,
            "max": math.inf if max is None else max,
            "tolerance": tolerance,
            "relaxation": relaxation,
            "subsets": subsets,
            "regularization": lib.ASTRA_AUTO if chooses else regularization or 0,
            "prior": choice("prior", prior),
            "prior_dimensions": DIMENSIONS[prior_dimensions],
            "huber_delta": huber_delta,
            "photon_weights": photon_weights,
            "fit_offsets": fit_offsets,
            "time_regularization": time_regularization,
        }
        if not np.ndim(levels):
            if not isinstance(levels, SupportsIndex):
                raise BadInputError(f"levels is {levels!r}; give a whole number, or their values")
            options["level_count"] = levels
        else:
            values = [float(value) for value in np.ravel(levels)]
            options |= {"level_count": len(values), "levels": ffi.new("double[]", values)}
        self._raised: list[BaseException] = []
        context = projector._held["context"]
        with context.turn():
            data = projector._operand(lib.ASTRA_SINOGRAM, sinogram)
            if volume is None:
                volume = projector._new(lib.ASTRA_VOLUME, sinogram, data.ndim)
                volume[...] = 0
            self._volume = volume
            iterate = projector._operand(lib.ASTRA_VOLUME, volume, is_written=True)
            iterate.send()
            borrowed = [projector._held["operator"], data.handle, iterate.handle]
            masks = [
                ("volume_mask", lib.ASTRA_VOLUME, volume_mask),
                ("sinogram_mask", lib.ASTRA_SINOGRAM, sinogram_mask),
                ("prior_mask", lib.ASTRA_VOLUME, prior_mask),
            ]
            for name, kind, mask in masks:
                if isinstance(mask, str):
                    raise BadInputError(f"{name} is an array here; only reconstruct takes {mask!r}")
                if mask is not None:
                    borrowed.append(Operand(context, kind, mask, name).handle)
                    options[name] = borrowed[-1].pointer
            for name, own in ("proximal", proximal), ("denoiser", denoiser):
                if own is not None:
                    options[name] = _own_prior(name, own, context, volume, self._raised)
            self._options = ffi.new("astra_solver_options *", options)
            self._parts = {"context": context, "iterate": iterate, "borrowed": (borrowed, options)}
            if not chooses:
                self._create()

    def _operands(self) -> list[Any]:
        """The operator, the sinogram and the volume."""
        return [handle.pointer for handle in self._held["borrowed"][0][:3]]

    def _create(self) -> None:
        held, create = self._held, lib.astra_solver_create
        arguments = *self._operands(), self._options
        held["solver"] = Handle("solver", create, *arguments, borrowed=held["borrowed"])

    def run(
        self, iterations: int | str | None = None, *, progress: Progress | None = None
    ) -> Array:
        """Runs up to so many more, and gives `volume`. A cancel leaves the last iterate there.

        The first run chooses an "auto" weight. It may also choose its `iterations`: for "auto", and
        for None if it has no prior and starts from zeros.
        """
        if isinstance(iterations, SupportsIndex) and operator.index(iterations) >= 0:
            asked, is_open = operator.index(iterations), False
        elif iterations in (None, "auto") and self.iterations == 0:
            asked, is_open = lib.ASTRA_AUTO if iterations else 0, True
        else:
            raise BadInputError(
                f'iterations is {iterations!r}; give a whole number, or "auto" for the first run'
            )
        held, count = self._held, ffi.new("int64_t *", asked)
        with held["context"].turn(), Listener(progress) as listener:
            await_pending_work(held["context"], self._volume)
            if is_open or ("solver" not in held and asked > 0):
                choose = lib.astra_solver_choose
                call(choose, *self._operands(), self._options, count, listener.progress)
                if "solver" not in held:
                    self._create()
            try:
                if "solver" in held:
                    call(lib.astra_solver_run, held["solver"].pointer, count[0], listener.progress)
            finally:
                held["iterate"].fetch()
                if self._raised:
                    raise self._raised.pop() from None
        return self._volume

    def _ask(self, getter: Any, *more: Any, before: Any = 0) -> Any:
        """`before` is the answer while the weight is yet to be chosen."""
        solver = self._held.get("solver")
        return getter(solver.pointer, *more) if solver else before

    @property
    def regularization(self) -> float:
        """The prior's weight, which for "auto" is NaN until the first run."""
        weight = float(self._options.regularization)
        return math.nan if weight == lib.ASTRA_AUTO else weight

    @property
    def volume(self) -> Array:
        return self._volume

    @property
    def iterations(self) -> int:
        return int(self._ask(lib.astra_solver_iterations))

    @property
    def residual(self) -> float:
        """|b - A x| after the last iteration."""
        with self._held["context"].turn.lock:  # it may project
            return float(self._ask(lib.astra_solver_residual, before=math.nan))

    @property
    def levels(self) -> tuple[float, ...]:
        """A discrete solver's, so far."""
        values = ffi.new("double[]", lib.ASTRA_MOST_LEVELS)
        count = self._ask(lib.astra_solver_levels, values)
        return tuple(values[0:count])

    @property
    def has_converged(self) -> bool:
        return bool(self._ask(lib.astra_solver_has_converged))
