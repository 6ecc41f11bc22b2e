"""Write a folder that checks and times training on a machine that has only torch, timm and NumPy.

    python perf/device_bundle.py DATA_FOLDER BUNDLE [--python 3.12]    # here, with internet
    python BUNDLE                                                      # there

It holds the Beijing arrays, the encoder's weights, wqgeo and pydantic. DATA_FOLDER holds `suite/` and `data/`.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from device.jobs import ARRAYS, ENCODER
from suite import PROJECT, write_pipeline

import wqgeo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--python", default="{}.{}".format(*sys.version_info), help="the other machine's version")
    arguments = parser.parse_args()
    bundle = shutil.copytree(PROJECT / "perf/device", arguments.bundle)
    with tempfile.TemporaryDirectory() as study:
        write_pipeline(arguments.root.resolve(), "beijing", Path(study))
        cube = wqgeo.open_cube(wqgeo.build(study))
        np.savez_compressed(bundle / ARRAYS, oxygen=cube.dissolved_oxygen, rain=cube.precipitation)
        shutil.copyfile(wqgeo.fetch(study, models="xfmnet")[0], bundle / ENCODER)
    install = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={bundle}"]
    subprocess.run([*install, "--no-deps", PROJECT], check=True)
    subprocess.run([*install, f"--python-version={arguments.python}", "--only-binary=:all:", "pydantic"], check=True)


if __name__ == "__main__":
    main()
