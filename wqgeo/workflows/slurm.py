"""Writing a benchmark as a SLURM array."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wqgeo.core.publishing import publishing
from wqgeo.workflows.study import Study

# With `exec`, SLURM's warning reaches wqgeo, which saves the run that it is in.
ARRAY = """#!/bin/bash
#SBATCH --job-name=wqgeo-runs
#SBATCH --array=1-{count}
#SBATCH --output=runs-%A-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:TERM@120
exec {command} --shard "$SLURM_ARRAY_TASK_ID/{count}"
"""
COLLECT = """#!/bin/bash
#SBATCH --job-name=wqgeo-tables
#SBATCH --output=tables-%j.log
exec {command} --collect
"""
SUBMIT = """#!/bin/bash
# Arguments go to sbatch, such as: --partition=gpu --gpus=1 --cpus-per-task=4 --time=4:00:00
set -euo pipefail
cd "$(dirname "$0")"
array=$(sbatch --parsable "$@" runs.sbatch)
sbatch --dependency="afterany:${array%%;*}" "$@" tables.sbatch
"""


def setting_argument(key: str, value: Any) -> str:
    """The argument that `override_pairs` reads as this setting. It takes a lone path as it stands."""
    is_path = key.endswith("path") and isinstance(value, str)
    return f"--set={key}={value if is_path else json.dumps(value, default=str, ensure_ascii=False)}"


def write_array(study: Study, models: Sequence[str], protocol: str, settings: Mapping[str, Any], count: int) -> Path:
    """Write jobs that share out a benchmark on one cube, and return the script that submits them."""
    cube = study.cube if "://" in str(study.cube) else Path(study.cube).absolute()
    arguments = [
        *("benchmark", str(study.file), f"--out={study.out}", f"--cube={cube}", f"--protocol={protocol}"),
        *([f"--models={','.join(models)}"] if models else []),
        *(setting_argument(key, value) for key, value in settings.items()),
    ]
    command, folder = shlex.join([sys.executable, "-m", "wqgeo", *arguments]), study.out / "benchmark" / "slurm"
    with publishing(folder) as staging:
        for name, template in (("runs.sbatch", ARRAY), ("tables.sbatch", COLLECT)):
            (staging / name).write_text(template.format(command=command, count=count), encoding="utf-8")
        (staging / "submit.sh").write_text(SUBMIT)
        (staging / "submit.sh").chmod(0o755)
    return folder / "submit.sh"
