"""A trained network as the bytes of an ONNX graph."""

import io
import logging
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from onnxruntime import quantization
from torch import nn


def export(network: nn.Module, row_shapes: Sequence[tuple[int, ...]]) -> np.ndarray:
    """Its graph, for any number of rows of these shapes, one shape an input."""
    names = _input_names(len(row_shapes))
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            tuple(torch.zeros(2, *shape) for shape in row_shapes),
            stream,  # type: ignore[arg-type]
            input_names=names,
            output_names=["logits"],
            dynamic_axes={name: {0: "rows"} for name in [*names, "logits"]},
            dynamo=False,
        )
    return np.frombuffer(stream.getvalue(), np.uint8)


def in_8_bits(graph: np.ndarray, samples: Sequence[np.ndarray]) -> np.ndarray:
    """The graph of one input with its convolutions in 8 bits, scaled to what these batches give."""
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "given.onnx"), Path(folder, "made.onnx")
        graph.tofile(given)
        disabled = logging.root.manager.disable
        logging.disable(logging.WARNING)  # it advises steps that this graph does not need
        try:
            quantization.quantize_static(
                given,
                made,
                _Samples(samples),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
                per_channel=True,
                reduce_range=True,  # without it, processors that lack VNNI overflow, and give other scores
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(disabled)
        return np.fromfile(made, np.uint8)


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        self._feeds = ({_input_names(1)[0]: batch} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _input_names(count: int) -> list[str]:
    return [f"input{index}" for index in range(count)]
