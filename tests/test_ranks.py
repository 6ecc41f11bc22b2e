"""Two real processes, started by torchrun, against one."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ranks_program
import torch
from helpers import river_project
from safetensors.numpy import load_file

import wqgeo
from wqgeo.models.training.ranks import ALONE


def torchrun(*arguments):
    paths = os.pathsep.join([str(Path(__file__).parent), str(Path(wqgeo.__file__).parent.parent)])
    return subprocess.Popen(
        [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": paths, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finished(process):
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.terminate()
    assert process.returncode == 0, output
    return output


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"--master-port={listener.getsockname()[1]}"


def test_two_ranks_give_the_gradients_and_scores_of_one_process_and_resume_exactly(tmp_path):
    ranks = torchrun(free_port(), "--nproc-per-node=2", ranks_program.__file__, tmp_path)
    alone = ranks_program.gradients_and_scores(ALONE)
    narrow = ranks_program.fitted(ALONE, "dlinear", batch_size=1).modules["network"].trend.weight.detach()
    at_exit = [line for line in finished(ranks).splitlines() if "Threads at exit" in line]
    assert at_exit
    assert "gloo" not in "".join(at_exit)  # one that is left may abort a run that succeeded
    assert alone["one rank sees no target", "gradient"].abs().max() > 0.01
    assert not alone["no target", "gradient"].any()
    for rank in (0, 1):
        found = torch.load(tmp_path / f"{rank}.pt", weights_only=False)
        torch.testing.assert_close(found["equal"], alone | {("narrow", 0): narrow}, atol=2e-5, rtol=1e-3)
        assert found["steps"] == (4, 6)
        np.testing.assert_equal(found["resumed"], found["unbroken"])
    assert not list((tmp_path / "checkpoints").glob("*.safetensors"))


def test_the_command_on_two_nodes_trains_the_model_of_one_process(tmp_path):
    model = {"name": "harmonicformer", "dropout": 0, "epochs": 2, "batches_per_epoch": 4, "batch_size": 7}
    project, port = river_project(tmp_path, model | {"device": "cpu"}), free_port()
    nodes = [torchrun(port, "--nnodes=2", f"--node-rank={n}", "-m", "wqgeo", "train", project.folder) for n in (0, 1)]
    alone = wqgeo.train(project.folder, out=tmp_path / "alone")
    first, second = map(finished, nodes)
    assert [(text.count("Cube:"), text.count("Epoch 2"), text.count("Model:")) for text in (first, second)] == [
        (1, 1, 1),
        (0, 0, 0),
    ]
    together = project.out / "models/harmonicformer"
    details, expected = (json.loads((folder / "model.json").read_text())["details"] for folder in (together, alone))
    assert details["run"]["ranks"] == 2
    for key in ("training", "validation"):
        assert [row[key] for row in details["losses"]] == pytest.approx([row[key] for row in expected["losses"]], 1e-4)
    name = "torch.network.predictor.weight"
    np.testing.assert_allclose(*(load_file(x / "weights.safetensors")[name] for x in (together, alone)), atol=1e-4)
