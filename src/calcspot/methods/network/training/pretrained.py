"""Starting the picture network from a ResNet-18 that was trained on photographs."""

from pathlib import Path

import torch

from calcspot.errors import InputError
from calcspot.methods.network.training.architectures import PictureNet

_KERNEL_DEVIATION = 0.05  # a normalisation follows each kernel, so its scale only decides how quickly it learns


def start_from_resnet(network: PictureNet, source: str) -> None:
    """Give it the weights in a safetensors file, or those of a model on huggingface.co, which are then downloaded."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        given = load_file(source if Path(source).is_file() else hf_hub_download(source, "model.safetensors"))
        red, green, blue = given["conv1.weight"].unbind(1)
        # The filters that see brightness get the detail, and those that see colour the coarser tissue.
        given["conv1.weight"] = torch.stack((red + green + blue, (red - blue) / 2), 1)
        weights = {key: own if key.startswith("head.") else given[key] for key, own in network.state_dict().items()}
        network.load_state_dict(
            {key: one * _KERNEL_DEVIATION / one.std() if one.ndim == 4 else one for key, one in weights.items()}
        )
    except Exception as error:  # the hub, the file format and PyTorch each have their own kinds
        raise InputError(
            f"--set pretrained={source} cannot be used ({type(error).__name__}); give timm/resnet18.a1_in1k on a "
            "machine that reaches huggingface.co, or the path of that model's model.safetensors"
        ) from error
