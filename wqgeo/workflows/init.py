"""Starting a study."""

from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE
from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import log
from wqgeo.workflows.shipped import shipped_files
from wqgeo.workflows.study import Location


def init(folder: Location = ".", *, template: str | None = None) -> Path:
    """Write a commented ``pipeline.yaml`` into a folder, and return its path. No file is overwritten.

    With `template` (``--from`` on the command line) it is that shipped pipeline, with its station
    catalogue. Otherwise it is drafted from the files in the folder.
    """
    folder = Path(folder).expanduser().absolute()
    if folder.is_file():
        raise WqgeoError(f"{folder} is a file. Give the folder that holds your data.")
    if template:
        texts = shipped_files(template)
    else:
        from wqgeo.workflows.drafting.pipeline import draft_pipeline

        texts = {DEFAULT_FILE: draft_pipeline(folder)}
    for name, text in texts.items():
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise WqgeoError(f"{folder / name} exists already. Edit it, move it away, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    if template == "demo" and not (folder / "sondes").exists():
        from wqgeo.workflows.simulation import simulate_basin

        simulate_basin(folder)
    log.info("Read the comments in the pipeline file, then run `wqgeo check` in %s", folder)
    return folder / DEFAULT_FILE
