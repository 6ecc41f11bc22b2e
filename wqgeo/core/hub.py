"""Pretrained weights from huggingface.co."""

from pathlib import Path

from wqgeo.core.errors import WqgeoError


def fetch_weights(repository: str, *names: str) -> Path:
    """The folder of these files. Once they are in the hub's cache, no network is touched."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        found = [try_to_load_from_cache(repository, name) for name in names]
        files = [
            file if isinstance(file, str) else hf_hub_download(repository, name)
            for name, file in zip(names, found, strict=True)
        ]
    except Exception as error:  # the hub's client raises many types
        raise WqgeoError(
            f"the pretrained weights of {repository} could not be fetched ({type(error).__name__}). Run `wqgeo fetch` "
            "on a machine that has internet and the same HF_HOME, or set forecast.model.weights to a copy."
        ) from error
    return Path(files[0]).parent
