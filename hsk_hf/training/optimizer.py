"""AdaBelief, with a learning rate for each part of the model."""

from collections import defaultdict

import torch
from pytorch_optimizer import AdaBelief
from torch import nn

from hsk_hf.training.arguments import HSKTrainingArguments


def make_optimizer(model: nn.Module, args: HSKTrainingArguments) -> torch.optim.Optimizer:
    rate = args.learning_rate
    # By the start of a weight's name; the first that fits counts. Checkpoints rely on the keys.
    parts = {
        "hsk.embeddings.encoder.": ("encoder", args.encoder_learning_rate),
        "hsk.embeddings.pieces.": ("embeddings", rate * args.embedding_boost),
        "hsk.embeddings.syllables.": ("embeddings", rate * args.embedding_boost),
        "hsk.policy.": ("policy", rate * args.suppression),
        "keeper.": ("keeper", rate * args.suppression),
        "": ("rest", rate * args.layer_damping),
    }
    grouped = defaultdict(list)
    for name, weights in model.named_parameters():
        if weights.requires_grad and not name.startswith("hsk.prior."):
            part = next(part for start, part in parts.items() if name.startswith(start))
            grouped[part, weights.ndim > 1].append(weights)
    groups = [
        {"params": members, "lr": own_rate, "weight_decay": args.weight_decay * is_matrix}
        for ((_, own_rate), is_matrix), members in sorted(grouped.items(), reverse=True)
    ]
    return AdaBelief(groups, betas=(args.adam_beta1, args.adam_beta2), eps=args.adam_epsilon)
