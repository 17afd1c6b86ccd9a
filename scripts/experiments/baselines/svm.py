"""The linear baseline: TF-IDF over letter n-grams, and a support vector machine."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from hsk_hf.io.labels import Corpus


def fit_svm(corpus: Corpus) -> Pipeline:
    return make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), sublinear_tf=True, min_df=2),
        LinearSVC(C=0.3, class_weight="balanced", random_state=0),
    ).fit(corpus.texts, corpus.labels)
