"""The pipelines and station catalogues that come with the package."""

from importlib.resources import files

from wqgeo.config.loading import DEFAULT_FILE
from wqgeo.core.errors import WqgeoError, suggestion


def shipped_names() -> list[str]:
    entries = (entry.name for entry in files("wqgeo_pipelines").iterdir())
    return sorted(name.removesuffix(".yaml") for name in entries if name.endswith(".yaml"))


def shipped_files(name: str) -> dict[str, str]:
    """The text of a shipped pipeline and of its catalogue, by the file names that they take in a user's folder."""
    if name not in shipped_names():
        raise WqgeoError(f"there is no shipped pipeline '{name}'. {suggestion(name, shipped_names())}")
    pipeline = files("wqgeo_pipelines").joinpath(f"{name}.yaml").read_text(encoding="utf-8")
    catalogues = {
        f"../stations/{entry.name}": entry.read_text(encoding="utf-8")
        for entry in files("wqgeo_stations").iterdir()
        if f"../stations/{entry.name}" in pipeline
    }
    for reference, text in catalogues.items():
        return {DEFAULT_FILE: pipeline.replace(reference, "stations.csv"), "stations.csv": text}
    return {DEFAULT_FILE: pipeline}
