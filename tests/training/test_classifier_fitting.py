import numpy as np
import pytest

from plato2.models.image_classifier import Classifier
from plato2.models.prompt_classifier import PromptClassifier
from plato2.training.classifier_fitting import Examples, correct_prompts, fit_classifier, linear_svm, svm_looks


def descriptors(classes, generator):
    """As a ResNet's are: a few features tell the classes apart, and many are faint noise."""
    return np.hstack([np.eye(3)[classes], generator.normal(scale=0.02, size=(len(classes), 2000))])


def test_faint_features_do_not_drown_the_svm():
    generator, classes = np.random.default_rng(0), np.arange(30) % 3
    svm = linear_svm().fit(descriptors(classes, generator), classes)
    assert svm.score(descriptors(classes, generator), classes) == 1


def test_a_stored_svm_gives_scikit_learns_margins():
    generator, classes = np.random.default_rng(0), np.arange(30) % 3
    train, test = descriptors(classes, generator), 5 * descriptors(classes, generator)
    stored = Classifier.of(fit_classifier(Examples(train, None, classes), svm_looks, None).arrays())
    svm = linear_svm().set_params(svc__decision_function_shape="ovo").fit(train, classes)
    assert stored.looks(test) == pytest.approx(svm.decision_function(test))


def test_more_images_of_the_same_kind_make_a_gentle_correction_no_stronger():
    """One image in fifty lies just on the wrong side of the prompts."""
    start = PromptClassifier(4 * np.eye(2, 3), np.arange(2), np.zeros((3, 2)), np.zeros(2))
    vectors = np.array([[1, 0, 0]] * 24 + [[0.5, 0.52, 0.7]] + [[0, 1, 0]] * 25)

    def corrected(copies):
        classes = np.tile(np.repeat([0, 1], 25), copies)
        return correct_prompts(start, Examples(np.tile(vectors, (copies, 1)), None, classes))

    few, many = corrected(10), corrected(100)
    assert few.logits(vectors)[24].argmax() == 0 != start.logits(vectors)[24].argmax()
    assert many.weight == pytest.approx(few.weight, abs=0.01)
