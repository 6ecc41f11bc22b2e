"""The whole job on a simulated basin."""

from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.progress import log
from wqgeo.core.publishing import publishing
from wqgeo.workflows.forecast import run
from wqgeo.workflows.map import map
from wqgeo.workflows.shipped import shipped_files
from wqgeo.workflows.simulation import AS_OF, simulate_basin
from wqgeo.workflows.study import Location


def demo(*, out: Location | None = None, overrides: Overrides = ()) -> Path:
    """Simulate a river basin into ``inputs/``, then `run` and `map` on it. Returns the forecast's folder.

    `out` defaults to ``out/demo`` in the working folder. Inputs that are there already are kept.
    """
    folder = Path(out or "out/demo").expanduser().absolute()
    inputs = folder / "inputs"
    if not (inputs / "rain_forecasts.nc").exists():
        log.info("Simulating a river basin in %s", inputs)
        with publishing(inputs) as staging:
            simulate_basin(staging)
            (staging / DEFAULT_FILE).write_text(shipped_files("demo")[DEFAULT_FILE], encoding="utf-8")
    result = run(inputs, as_of=AS_OF, out=folder, overrides=overrides)
    map(inputs, out=folder, overrides=overrides)
    return result
