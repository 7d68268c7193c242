"""Running a trained network with ONNX Runtime, and the arithmetic of its logits."""

import os

# Set before the import, which otherwise writes a device id to the home folder and tries to upload it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from collections.abc import Sequence

import cv2
import numpy as np
import onnxruntime

# A tensor whose data is in another file must name that file under this key.
_EXTERNAL_DATA_KEY = b"location"
_SCORE_TEMPERATURE = 2  # a gentle slope keeps the surest findings apart


class Network:
    """One network, from the bytes of its ONNX graph. It maps each row of its inputs to a row of logits.

    Rows never meet, so neither `batch_size` nor the number of threads changes an answer.

    Args:
        graph: The bytes, as uint8.
        row_shapes: The shape that one row of each input must have.
        outputs: The number of logits that it must give for a row.
        batch_size: The rows run at once; the best number keeps its layers in the processor's cache.

    Raises:
        ValueError: If the graph is damaged, reads other files, or has other shapes.
    """

    def __init__(self, graph: np.ndarray, row_shapes: Sequence[tuple[int, ...]], outputs: int, batch_size: int) -> None:
        content = graph.tobytes()
        if _EXTERNAL_DATA_KEY in content:
            raise ValueError("a network in it names data in another file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = max(1, cv2.getNumThreads())  # one setting limits both libraries
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise ValueError(f"a network in it does not load: {error}") from error
        tensors = [*self._session.get_inputs(), *self._session.get_outputs()]
        found, expected = [tuple(tensor.shape[1:]) for tensor in tensors], [*row_shapes, (outputs,)]
        if found != expected:
            raise ValueError(f"a network in it has the shapes {found}, where its input settings give {expected}")
        self._names = [tensor.name for tensor in self._session.get_inputs()]
        self._outputs = outputs
        self.batch_size = batch_size

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        logits = np.empty((len(inputs[0]), self._outputs), np.float32)
        for start in range(0, len(logits), self.batch_size):
            rows = slice(start, start + self.batch_size)
            feed = {name: np.asarray(array[rows], np.float32) for name, array in zip(self._names, inputs, strict=True)}
            logits[rows] = self._session.run(None, feed)[0]
        return logits


def turned(squares: np.ndarray) -> np.ndarray:
    """Square images, mirrored in their second diagonal: no row or column keeps its place or its direction."""
    return squares[..., ::-1, ::-1].swapaxes(-1, -2)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def one_vs_rest_logits(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From logits of calcification and artery against tissue, shape (n, 2), the log odds of each against all else."""
    calcification, artery = logits.T
    return calcification - np.logaddexp(0, artery), artery - np.logaddexp(0, calcification)


def as_score(logits: np.ndarray | float) -> np.ndarray:
    """Logits as a ranking from 0 to 1."""
    return sigmoid(np.asarray(logits, float) / _SCORE_TEMPERATURE)


def as_logit(score: float) -> float:
    """The inverse of `as_score`."""
    return _SCORE_TEMPERATURE * float(np.log(score / (1 - score)))
