"""Why the paper's model learns poorly as published, and which settings mend that.

Each condition trains the classifier's warm-up on a slice of one training file, and is scored on
other rows of that file. Finished runs are kept under --out and are not repeated.
"""

import argparse
import copy
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf import HSKForSequenceClassification, HSKTrainer, HSKTrainingArguments
from hsk_hf.model.batches import prefers_bf16
from scripts.experiments.baselines import fitting, networks
from scripts.experiments.trial import Prepared, prepare
from scripts.runs import Figures, dataset_of, label_scores, read, remember

TRAINING_ROWS, SCORED_ROWS, SEED = 6000, 3000, 1
# The paper's rate, and the usual choices where it is silent.
PUBLISHED: dict[str, Any] = {
    "learning_rate": 0.005,
    "layer_damping": 1.0,
    "label_smoothing_factor": 0.0,
    "per_device_train_batch_size": 128,
}


class NormsAfter(nn.Module):
    """A Transformer layer that normalises after each sum, as Vaswani et al. (2017) did."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer, self.first = layer, layer.attention.norm
        layer.attention.norm = nn.Identity()

    def forward(self, states: Tensor, windows: Any) -> Tensor:
        layer = self.layer
        states = self.first(layer.attention(states, windows))
        return layer.norm(states + layer.output(functional.gelu(layer.expand(states))))


def norms_after(encoder: Any) -> None:
    hierarchy = encoder.hierarchy
    hierarchy.encoder_layers = nn.ModuleList(map(NormsAfter, hierarchy.encoder_layers))


def start_as_identity(encoder: Any) -> None:
    for name, weights in encoder.hierarchy.named_parameters():
        if name.endswith("output.weight"):
            nn.init.zeros_(weights)


def enlarge_vectors(encoder: Any) -> None:
    encoder.embeddings.pieces.weight.data *= 10


class Condition(NamedTuple):
    arguments: dict[str, Any]
    change: Callable[[Any], None] | None = None
    dropout: float = 0.3
    token_dropout: float = 0.0


EPSILON, TWO_RATES = {"adam_epsilon": 1e-8}, {"layer_damping": 0.02}
SMOOTHING = {"label_smoothing_factor": 0.1}
DROPOUT: dict[str, Any] = {"dropout": 0.5, "token_dropout": 0.15}
CONDITIONS = {
    "published": Condition({}),
    "norms-after": Condition({}, norms_after),
    "identity": Condition({}, start_as_identity),
    "slow-rise": Condition({"warmup_steps": 0.4}),
    "no-clipping": Condition({"max_grad_norm": 0}),
    "epsilon": Condition(EPSILON),
    "large-batch": Condition({"per_device_train_batch_size": 384}),
    "large-vectors": Condition({}, enlarge_vectors),
    "rate-0.001": Condition({"learning_rate": 1e-3}),
    "rate-0.0003": Condition({"learning_rate": 3e-4}),
    "two-rates": Condition(TWO_RATES),
    "regularised": Condition(TWO_RATES | SMOOTHING, **DROPOUT),
    "epsilon-regularised": Condition(EPSILON | SMOOTHING, **DROPOUT),
}


def prepare_slice(data: Path) -> Prepared:
    """The vocabulary and GloVe also read the file's other texts, as they would in a whole run."""
    corpus = read(data)
    order = random.Random(0).sample(range(len(corpus.texts)), len(corpus.texts))
    parts = torch.tensor(order).tensor_split([SCORED_ROWS, SCORED_ROWS + TRAINING_ROWS])
    scored, training, others = (corpus.take(rows.tolist()) for rows in parts)
    return prepare(training, scored, preset="paper", seed=SEED, unlabeled=dataset_of(others))


def score(condition: Condition, prepared: Prepared) -> Figures:
    config = copy.deepcopy(prepared.model.config)
    config.dropout, config.token_dropout = condition.dropout, condition.token_dropout
    model = HSKForSequenceClassification(config)
    model.load_state_dict(prepared.model.state_dict())
    if condition.change:
        condition.change(model.hsk)
    settings = PUBLISHED | condition.arguments
    with tempfile.TemporaryDirectory() as folder:
        args = HSKTrainingArguments(
            folder,
            seed=SEED,
            num_train_epochs=fitting.EPOCHS,
            masked_steps=10**9,
            per_device_eval_batch_size=512,
            eval_strategy="steps",
            eval_steps=10**9,  # Only after the last step.
            logging_strategy="epoch",
            save_strategy="no",
            finish=False,
            write_model_card=False,
            use_cpu=not torch.cuda.is_available(),
            bf16=prefers_bf16(config.hidden_size, torch.device("cpu")),
            **settings,
        )
        training, scored = prepared.labelled, prepared.validation
        trainer = HSKTrainer(model, args, train_dataset=training, eval_dataset=scored)
        trainer.train()
    logged = {key: value for entry in trainer.state.log_history for key, value in entry.items()}
    return {"training_loss": logged["loss"], "macro_f1": logged["eval_macro_f1"]}


def score_bi_lstm(prepared: Prepared) -> Figures:
    """The best of the paper's baselines, at the best of its rates."""
    training, scored = list(prepared.labelled), list(prepared.validation)
    vectors, answers = prepared.model.hsk.embeddings.pieces.weight, [x["labels"] for x in scored]

    def validate(network: networks.Network) -> float:
        return label_scores(fitting.logits_of(network, scored).argmax(1), answers)["macro_f1"]

    def fit(rate: float) -> float:
        torch.manual_seed(SEED)
        network = networks.BiLSTM(vectors.detach(), len(prepared.model.config.labels))
        return fitting.train(network, training, rate, validate, random.Random(SEED))

    return {"macro_f1": max(map(fit, fitting.LEARNING_RATES))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a training file of more than 9,000 rows")
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    prepared = prepare_slice(arguments.data)
    path = arguments.out / f"bi-lstm-{SEED}.json"
    print(f"bi-lstm: {remember(path, score_bi_lstm, prepared)}", flush=True)
    for name in arguments.conditions:
        path = arguments.out / f"{name}-{SEED}.json"
        print(f"{name}: {remember(path, score, CONDITIONS[name], prepared)}", flush=True)


if __name__ == "__main__":
    main()
