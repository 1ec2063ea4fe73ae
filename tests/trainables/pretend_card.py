"""A CUDA card that is only pretended: tensors stay on the CPU, and those "on the card" are marked.

It refuses what a card would refuse of devices. It knows nothing of kernels, streams or memory.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU, CARD = torch.device("cpu"), torch.device("cuda", 0)
ATTRIBUTES = {"device": CARD, "is_cpu": False, "is_cuda": True}
ACROSS_DEVICES = {"copy_", "data", "_has_compatible_shallow_copy_type", "_parse_to"}


class WrongDevice(BaseException):
    """No `except Exception` on the way can hide it."""


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def memory(tensor):
    return tensor if tensor.is_sparse else tensor.untyped_storage()


def on_card(tensor):
    return getattr(memory(tensor), "on_card", False)


class PretendCard(TorchFunctionMode):
    calls = 0
    """Those that ran on the card."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = function.__name__, dict(keywords or {})
        if name in ("__get__", "__set__"):
            name = function.__self__.__name__
        if name in ATTRIBUTES and arguments and any(map(on_card, tensors(arguments[0]))):
            return ATTRIBUTES[name]
        if name in ACROSS_DEVICES or function is torch.device:
            return function(*arguments, **keywords)
        given = tensors((arguments, keywords))
        if name in ("cpu", "cuda"):
            name, function, arguments = "to", torch.Tensor.to, (arguments[0], name)
        if name == "to" and len(given) > 1:
            arguments, keywords["dtype"] = arguments[:1], given[1].dtype
            keywords["device"] = CARD if on_card(given[1]) else CPU
        elif name == "to" and arguments[1:] and isinstance(arguments[1], str | torch.device):
            keywords |= dict(zip(("device", "dtype", "non_blocking"), arguments[1:], strict=False))
            arguments = arguments[:1]
        if device := keywords.get("device"):
            to_card = torch.device(device).type == "cuda"
            keywords["device"] = CPU if to_card else device
        elif to_card := any(map(on_card, given)):
            refuse_the_host(name, arguments, keywords)
        if to_card and keywords.get("generator"):
            raise WrongDevice(f"{name} draws on the card from the CPU's generator")
        result = function(*arguments, **keywords)
        if device and name in ("to", "as_tensor") and on_card(result) != to_card:
            result = result.clone()
        for tensor in tensors(result) if to_card else ():
            memory(tensor).on_card = True
        self.calls += to_card
        return result


def refuse_the_host(name, arguments, keywords):
    """Beside a card's tensors, CUDA takes the host's as indices, to copy, and as single numbers."""
    if name in ("numpy", "__array__"):
        raise WrongDevice("NumPy cannot read a tensor on the card")
    if name in ("__getitem__", "__setitem__"):
        is_copy = not tensors(arguments[1])
        arguments = () if is_copy else (arguments[0], *arguments[2:])
    in_place = name.endswith("_") and not name.endswith("__")
    written = tensors([arguments[: 1 if in_place else 0], keywords.get("out")])
    given = tensors((arguments, keywords))
    needed = given if "fused" in name else written + [each for each in given if each.ndim]
    if not all(map(on_card, needed)):
        raise WrongDevice(f"{name} is given tensors on the card and on the CPU")


@contextmanager
def pretend_card():
    stand_ins = dict.fromkeys(["manual_seed", "get_rng_state", "set_rng_state"], lambda *_: None)
    stand_ins |= {"device": nullcontext, "get_device_name": lambda: "Pretend card"}
    with patch.multiple(torch.cuda, **stand_ins), PretendCard() as card:
        yield card
