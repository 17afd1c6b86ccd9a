"""After the network: fit the linear parts, weigh all parts, and score the result."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.evaluation import score_logits
from hsk_hf.inference.running import measure
from hsk_hf.training.classifier import blending
from hsk_hf.training.classifier.echo import fit_echo
from hsk_hf.training.classifier.inputs import Inputs
from hsk_hf.training.classifier.linear import Features, Kind
from hsk_hf.training.classifier.ngrams import count_ngrams
from hsk_hf.training.classifier.novelty import fit_novelty
from hsk_hf.training.classifier.rehearsal import rehearse
from hsk_hf.training.classifier.start import Start

# The linear parts learn from a sample of a larger corpus, which bounds their memory.
MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS = 2_500_000, 100_000


class Finishing:
    """`splits`, `features` and `measured` count the rows that were read, in the corpus's order."""

    def __init__(self, model: Any, start: Start, inputs: Inputs, args: Any) -> None:
        self._model, self._start, self._inputs, self._args = model, start, inputs, args
        self.tried = [row for _, new in inputs.splits for row in new]  # Of the corpus.
        rows = sorted({*self._sample(), *self.tried})
        place = {row: at for at, row in enumerate(rows)}
        # A teacher speaks only for rows without a label, or all parts would make the same mistakes.
        taught = [at for at, row in enumerate(rows) if row >= len(inputs.corpus.texts)]
        self.splits = [
            ([place[row] for row in seen if row in place] + taught, [place[row] for row in new])
            for seen, new in inputs.splits
        ]
        self._new = [place[row] for row in self.tried]
        self._examples = start.examples.take(rows)
        self.measured = measure(model, self._examples)
        self.features = self._features(taught)
        self.targets = self.features.targets[self._new]

    def network_logits(self) -> Tensor:
        """On the rows that were held out, or by cross-validation."""
        if len(self.splits) == 1:
            return self.measured["logits"][self._new]
        return rehearse(self._model, self._start.weights, self._examples, self.splits, self._args)

    def finish(self, with_linear: bool) -> dict[str, Any]:
        """Give the model its head, and return the validation scores."""
        model, features = self._model, self.features
        kinds = blending.linear_kinds(features) if with_linear else []
        blend, parts = blending.even_blend(1 + len(kinds), model.config.num_labels), []
        if self.splits:
            chosen = blending.choose_linear(features, self.splits) if with_linear else {}
            kinds, parts = list(chosen), [self.network_logits(), *chosen.values()]
            trust = blending.trust_in([None, *kinds], len(self._examples))
            blend = blending.fit_blend(model.task, torch.stack(parts), self.targets, trust)
        # A slice of the user's own file has done its work, and is worth learning.
        learned = list(range(len(self._examples))) if self._inputs.held_out else self.splits[0][0]
        if with_linear:
            features.warn_if_crowded()
        blending.set_head(model, blend, [features.fit(learned, kind) for kind in kinds])
        model.config.update(model.task.limits(features.targets))
        model.novelty = fit_novelty(self.measured["text_vectors"][learned]).to(model.device)
        model.config.novelty_size = len(model.novelty.mean)
        model.config.echo = fit_echo(model, self._examples)
        return self._scores(blend, kinds, parts) if parts else {}

    def _scores(self, blend: blending.Blend, kinds: list[Kind], parts: list[Tensor]) -> dict:
        task, config = self._model.task, self._model.config
        eojeols = sum(int(one["eojeol_ends"].sum()) for one in self._examples.take(self._new))
        ratio = int(self.measured["phrases"][self._new].sum()) / max(eojeols, 1)
        logits = self._model.limited(blend.logits(torch.stack(parts)))
        names = ["network", *("lexicon" if kind.with_ngrams else "probe" for kind in kinds)]
        return score_logits(logits, self._inputs.corpus.take(self.tried), config, ratio) | {
            "folds": len(self.splits),
            "parts": {
                name: {
                    "scale": scale,
                    task.metric: task.score(own, self.targets, config)[task.metric],
                }
                for name, scale, own in zip(names, blend.scales.tolist(), parts, strict=True)
            },
        }

    def _sample(self) -> list[int]:
        examples = self._start.examples
        rows = self._inputs.training if examples.teacher_logits is None else self._start.training
        tokens = min(MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS * examples.lengths[rows].mean())
        return [rows[at] for at in examples.take(rows).sample(tokens, seed=0)]

    def _features(self, taught: list[int]) -> Features:
        model, examples = self._model, self._examples
        targets, _ = model.task.targets(torch.from_numpy(examples.labels), model.config.num_labels)
        if examples.teacher_logits is not None:
            said = torch.from_numpy(examples.teacher_logits[taught])
            targets[taught] = model.task.taught(said, self._args.teacher_temperature)
        vectors = self.measured["text_vectors"].numpy()
        if not model.hsk.embeddings.view_sizes:
            vectors = np.zeros((len(examples), 0), np.float32)
        ngrams = count_ngrams(examples, model.config.lead_boost)
        return Features(model.task, targets, *ngrams, vectors, self._start.earlier)
