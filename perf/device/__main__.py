"""Check and time training on this machine's GPU. Run the folder that perf/device_bundle.py wrote:

python BUNDLE [--device cpu] [JOB ...]
"""

import argparse
import traceback
from pathlib import Path

import torch
from checks import CHECKS, NeedsGpu
from timings import TIMINGS


def main() -> None:
    jobs = {job.__name__: job for job in (*CHECKS, *TIMINGS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"Default: all of {', '.join(jobs)}")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--arrays", type=Path, default=Path(__file__).parent)
    arguments, failed = parser.parse_args(), []
    if unknown := set(arguments.jobs) - jobs.keys():
        parser.error(f"no such job: {', '.join(unknown)}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU. Add --device cpu for what can be run without one.")
    hardware = torch.cuda.get_device_name() if arguments.device == "cuda" else f"{torch.get_num_threads()} CPU threads"
    print(f"torch {torch.__version__} on {hardware}")
    for name in arguments.jobs or jobs:
        print(name, flush=True)
        try:
            for line in jobs[name](arguments.arrays.resolve(), arguments.device):
                print(f"    {line}", flush=True)
        except NeedsGpu:
            print("    NOT RUN: too few GPUs")
        except Exception:  # the other jobs are still wanted
            traceback.print_exc()
            failed.append(name)
    raise SystemExit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
