import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import PredefinedSplit, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from calcspot.learning.folded import FoldedSvm
from calcspot.learning.parameters import search_parameters
from calcspot.learning.selection import f_scores
from calcspot.learning.selector import SvmFeatureSelector


@pytest.fixture(scope="module")
def problem():
    features, classes = make_classification(300, 8, n_informative=4, weights=[0.7], flip_y=0.05, random_state=1)
    return scale(features), classes == 1, np.arange(300) % 5


def libsvm_decisions(features, labels, folds, cost, gamma):
    svc = SVC(C=cost, gamma=gamma)
    return cross_val_predict(svc, features, labels, cv=PredefinedSplit(folds), method="decision_function")


@pytest.mark.parametrize(("cost", "gamma"), [(0.1, 0.1), (4, 0.1), (4, 8), (2**13, 2**-12), (256, 0.02)])
def test_held_out_decisions_equal_libsvms(problem, cost, gamma):
    trial = FoldedSvm(*problem, subset=range(8)).trial(cost, gamma)
    np.testing.assert_allclose(trial.decisions, libsvm_decisions(*problem, cost, gamma), atol=0.03)
    assert trial.errors == ((trial.decisions > 0) != problem[1]).sum()


@pytest.mark.parametrize(("toggled", "columns"), [(5, [0, 1, 2, 5]), (1, [0, 2])])
def test_a_warm_started_neighbour_equals_a_fresh_fit(problem, toggled, columns):
    features, labels, folds = problem
    svm = FoldedSvm(*problem, subset=[0, 1, 2])
    trial = svm.trial(4, 0.2, svm.trial(1, 0.2), toggled=toggled)
    np.testing.assert_allclose(
        trial.decisions, libsvm_decisions(features[:, columns], labels, folds, 4, 0.2), atol=0.03
    )


def test_fold_and_final_svms_take_unscaled_features(problem):
    features, labels, folds = problem
    unscaled = 50 * features + 7
    svm = FoldedSvm(unscaled, labels, folds, subset=[3, 1])
    trial = svm.trial(2, 0.5)
    held_out = svm.fold_svms(trial)[2].decision(unscaled[folds == 2][:, [1, 3]])
    np.testing.assert_allclose(held_out, trial.decisions[folds == 2], atol=1e-4)
    expected = SVC(C=2, gamma=0.5).fit(features[:, [1, 3]], labels).decision_function(features[:, [1, 3]])
    np.testing.assert_allclose(svm.final_svm(trial).decision(unscaled[:, [1, 3]]), expected, atol=0.01)


def test_the_parameter_search_is_no_worse_than_libsvm_on_its_grid(problem):
    costs, gammas = range(-3, 8, 2), range(-7, 2, 2)
    grid = [libsvm_decisions(*problem, 2.0**cost, 2.0**gamma) for cost in costs for gamma in gammas]
    fewest = min(((decisions > 0) != problem[1]).sum() for decisions in grid)
    svm = FoldedSvm(*problem, subset=range(8))
    assert search_parameters(svm, costs, gammas, refine=False).errors == fewest
    assert search_parameters(svm, costs, gammas).errors <= fewest


@pytest.mark.parametrize("search", ["forward", "backward"])
def test_the_selector_picks_what_scikit_learn_picks(problem, search):
    features, labels, _ = problem
    ours = SvmFeatureSelector(search, n_features_to_select=3, C=4, gamma=0.2, tol=1e-3).fit(features, labels)
    theirs = SequentialFeatureSelector(SVC(C=4, gamma=0.2), n_features_to_select=3, direction=search)
    np.testing.assert_array_equal(ours.get_support(), theirs.fit(features, labels).get_support())


@pytest.mark.parametrize("search", ["forward", "backward", "f-score"])
def test_the_whole_path_keeps_its_smallest_best_subset(search):
    features = np.random.default_rng(0).normal(size=(100, 5))
    labels = np.arange(100) % 2
    features[:, 3] += 20 * labels
    selector = SvmFeatureSelector(search).fit(features, labels)
    assert sorted(map(len, selector.subsets_)) == [1, 2, 3, 4, 5]
    assert selector.get_support(indices=True).tolist() == [3]
    assert selector.error_ == 0


def test_groups_keep_a_feature_that_only_names_the_patient_from_winning():
    random = np.random.default_rng(0)
    patients = np.tile(np.arange(20), 15)
    labels = patients % 2
    features = np.column_stack([patients, labels + random.normal(0, 0.5, 300)])
    selector = SvmFeatureSelector(n_features_to_select=1, C=10, gamma=50)
    assert selector.fit(features, labels).get_support().tolist() == [True, False]
    pipeline = make_pipeline(selector, SVC()).fit(features, labels, svmfeatureselector__groups=patients)
    assert pipeline[0].get_support().tolist() == [False, True]


def test_an_f_score_worked_out_by_hand():
    scores = f_scores(np.array([[0, 1], [2, 1], [4, 1], [6, 1.0]]), np.array([False, False, True, True]))
    np.testing.assert_allclose(scores, [(4 + 4) / (2 + 2), 0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search": "sideways"}, "unknown search"),
        ({"C": 0}, "C is 0"),
        ({"gamma": "scale"}, "gamma is 'scale'"),
        ({"n_features_to_select": 9}, "give 1 to 8"),
        ({"cv": ShuffleSplit(2, random_state=0)}, "exactly once"),
    ],
)
def test_wrong_settings_are_named(problem, settings, message):
    with pytest.raises(ValueError, match=message):
        SvmFeatureSelector(**settings).fit(*problem[:2])


@pytest.mark.filterwarnings("ignore")
def test_the_selector_passes_scikit_learns_estimator_checks():
    results = check_estimator(SvmFeatureSelector(), on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert len(results) > 40
