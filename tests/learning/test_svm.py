import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.svm import SVC

from calcspot.learning.svm import Svm, standardisation


@pytest.mark.parametrize("settings", [{"kernel": "rbf"}, {"kernel": "poly", "degree": 3, "coef0": 1}])
def test_a_stored_svm_decides_as_scikit_learn_does(settings):
    features, labels = make_classification(300, 8, shift=3, scale=10, random_state=0)
    mean, scale = standardisation(features)
    svc = SVC(gamma=0.1, **settings).fit((features - mean) / scale, labels)
    svm = Svm.from_arrays(Svm.from_svc(svc, mean, scale).to_arrays("a."), "a.")
    many = np.tile(features, (20, 1))
    np.testing.assert_allclose(svm.decision(many), svc.decision_function((many - mean) / scale), atol=1e-9)
    assert svm.decision(features[:0]).shape == (0,)


def test_a_constant_column_is_not_magnified():
    assert standardisation(np.full((7, 1), 0.1))[1] == 1


def test_predicting_does_not_load_scikit_learn():
    code = "import sys, calcspot.learning.svm; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
