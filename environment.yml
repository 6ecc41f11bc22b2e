# From the root of a clone: conda env create -f environment.yml
name: wqgeo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - dask-core>=2025.1
  - filelock>=3.16
  - fsspec>=2025.1
  - geopandas>=1.1
  - huggingface_hub>=0.30
  - jinja2>=3.1
  - loky>=3.5
  - matplotlib-base>=3.9
  - netcdf4>=1.7
  - numpy>=2
  - pandas>=3
  - pint>=0.24
  - pyarrow>=18
  - pydantic>=2.10
  - pytorch>=2.6
  - pyyaml>=6
  - rasterio>=1.4
  - requests>=2.32
  - rich>=13
  - safetensors>=0.5
  - scikit-learn>=1.6
  - scipy>=1.14
  - shapely>=2.1
  - statsmodels>=0.14.4
  - tabulate>=0.9
  - timm>=1.0.15
  - typer>=0.16
  - webencodings>=0.5
  - xarray>=2025.9
  - zarr>=3.1
  - pip
  - pip:
      - --editable .  # also brings polars, exactextract and python-calamine, whose conda-forge builds lag
