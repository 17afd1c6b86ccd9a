import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from hsk_hf.model.heads import TEXT, Lexicon, LexiconOutput, ngrams
from hsk_hf.model.ngrams import CODE_POINT_BITS
from hsk_hf.training.examples import encode
from hsk_hf.training.features import read_frozen
from tests.helpers import TEXTS, tiny_model

LONG = " ".join(TEXTS[:40])


def count_ngrams(tokenizer, texts):
    rows, examples = range(len(texts)), encode(tokenizer, texts, [0] * len(texts))
    return read_frozen(tiny_model(tokenizer), examples, rows, examples[:0], None)[0].counts[TEXT]


def logits_of(lexicon, tokenizer, texts):
    batch = tiny_model(tokenizer).hsk.pack(**tokenizer(texts, padding=True, return_tensors="pt"))
    return LexiconOutput(lexicon, ngrams(batch), batch.layout).logits


def test_the_lexicon_equals_scikit_learns_tf_idf(tokenizer):
    texts = [*TEXTS[:6], "비 비 비가 와요"]
    keys, _ = count_ngrams(tokenizer, texts)
    shifts = [CODE_POINT_BITS * place for place in (2, 1, 0)]
    points = (keys[:, None] >> shifts) % (1 << CODE_POINT_BITS)
    spelled = ["".join(chr(point) for point in row if point) for row in points]

    def grams(text):
        def runs(letters):
            return [letters[at : at + n] for n in (1, 2, 3) for at in range(len(letters) - n + 1)]

        edges = [run for word in text.split() for run in runs(f" {word} ") if " " in run != " "]
        return runs(text.replace(" ", "")) + edges

    assert set(spelled) == {gram for text in texts for gram in grams(text)}
    peer = TfidfVectorizer(analyzer=grams, sublinear_tf=True, vocabulary=spelled)
    features = peer.fit_transform(texts)
    lexicon = Lexicon(len(keys), 3)
    lexicon.keys[:], lexicon.salience[:] = torch.tensor(keys), torch.tensor(peer.idf_)
    lexicon.weight.normal_()
    lexicon.scale.fill_(1)
    found = logits_of(lexicon, tokenizer, texts)
    np.testing.assert_allclose(found, features @ lexicon.weight.numpy(), atol=1e-5)


def test_the_lexicon_stresses_a_documents_opening_as_it_did_in_training(tokenizer):
    texts = [f"눈 {LONG}", f"{LONG} 눈"]
    keys, counts = count_ngrams(tokenizer, texts)
    early, late = counts.toarray()[:, keys == ord("눈")]
    assert early > late
    lexicon = Lexicon(len(keys), 3)
    lexicon.keys[:], lexicon.salience[:] = torch.tensor(keys), 1
    lexicon.weight.normal_()
    lexicon.scale.fill_(1)
    found = logits_of(lexicon, tokenizer, texts)
    np.testing.assert_allclose(found, normalize(counts) @ lexicon.weight.numpy(), atol=1e-4)
