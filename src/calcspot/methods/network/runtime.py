"""Running a trained stage with ONNX Runtime."""

import os

# Set before the import, which otherwise writes a device id to the home folder and tries to upload it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime


class Stage:
    """One network, from the bytes of its ONNX graph. It maps each row of its inputs to a row of logits.

    Rows never meet, so neither `batch_size` nor the number of threads changes an answer.
    """

    def __init__(self, graph: np.ndarray, batch_size: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = max(1, cv2.getNumThreads())  # one setting limits both libraries
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph.tobytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise ValueError(f"a network in it does not load: {error}") from error
        self._names = [tensor.name for tensor in self._session.get_inputs()]
        self._outputs = self._session.get_outputs()[0].shape[1]
        self.batch_size = batch_size

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        logits = np.empty((len(inputs[0]), self._outputs), np.float32)
        for start in range(0, len(logits), self.batch_size):
            rows = slice(start, start + self.batch_size)
            feed = {name: np.asarray(array[rows], np.float32) for name, array in zip(self._names, inputs, strict=True)}
            logits[rows] = self._session.run(None, feed)[0]
        return logits


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def against_the_rest(logits: np.ndarray) -> np.ndarray:
    """The first two columns, calcification and artery against tissue, as the log odds of each against all else."""
    return np.c_[logits[:, :2] - np.logaddexp(0, logits[:, 1::-1]), logits[:, 2:]]
