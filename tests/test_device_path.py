"""What can be shown of the GPU path without a GPU. The meta device has no values, so a step that needs one fails."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from test_model_contract import NETWORKS, PANEL, fitted
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from wqgeo.models.registry import MODELS, VARIANTS
from wqgeo.models.training.frames import look_up
from wqgeo.models.training.losses import masked_loss
from wqgeo.windows.streams import Stream

OWN = [name for name in NETWORKS if name not in VARIANTS and "borrowed" not in MODELS.addresses[name]]


class HostTensors(TorchDispatchMode):
    """Notes each operation that mixes in a tensor from the host. On a GPU that is a copy, and a wait."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        tensors = [part for part in tree_leaves([arguments, keywords, result]) if isinstance(part, torch.Tensor)]
        if any(part.is_meta for part in tensors) and any(part.is_cpu and part.ndim for part in tensors):
            self.operations.append(str(function))
        return result


def test_a_host_tensor_is_noticed():
    with HostTensors() as host:
        torch.ones(3, device="meta") + torch.arange(3).to("meta")
    assert host.operations == ["aten._to_copy.default"]


# MSGNet folds its windows by the periods that it finds in them.
@pytest.mark.parametrize("name", [name for name in OWN if name != "msgnet"])
def test_a_step_neither_waits_for_the_device_nor_copies_to_it(name):
    model, rows = fitted(name), np.arange(100, 104)
    (example,) = model._feeder(Stream.of(model._prepared(PANEL)), 6).feed(rows)[0]([rows])
    example, modules = example.map(lambda part: part.to("meta")), deepcopy(model.modules).to("meta")

    def step():
        batch, observed = example.with_images(example.batch.images)
        total, count = masked_loss(modules.train()(batch), observed)
        (total / count).backward()

    step()  # constants reach the device once
    with HostTensors() as host:
        step()
    assert host.operations == []
    assert any(parameter.grad is not None for parameter in modules.parameters())


def test_frames_are_found_alike_on_a_cpu_and_on_a_gpu():
    class Elsewhere(torch.Tensor):
        is_cpu = False

    slots, stored = torch.tensor([[4, -1, 4], [0, 2, -1]]), torch.arange(10.0).view(5, 2)
    for given, count in ((slots, 3), (slots.as_subclass(Elsewhere), 6)):
        frames, images = look_up(given, stored)
        assert len(images) == count
        assert (frames < 0).tolist() == (slots < 0).tolist()
        assert images[frames][slots >= 0].tolist() == stored[slots][slots >= 0].tolist()
