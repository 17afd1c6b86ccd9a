"""The paper's plain baselines: CNN, LSTM, Bi-LSTM and T-BLSTM-CNN."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.batches import Example

HIDDEN_SIZE, DROPOUT, TOPICS = 128, 0.5, 50

Batch = dict[str, Tensor]


class Network(nn.Module):
    """Token vectors, then `width` features of a text, then its logits."""

    # The share of the training after which a state may be kept as the best.
    ready_after = 0.0

    def __init__(self, vectors: Tensor, width: int, labels: int) -> None:
        super().__init__()
        self.vectors = nn.Embedding.from_pretrained(vectors.clone(), freeze=False)
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(width, labels))

    def embed(self, batch: Batch) -> Tensor:
        return functional.dropout(self.vectors(batch["input_ids"]), DROPOUT, self.training)

    def loss(self, batch: Batch, labels: Tensor, progress: float) -> Tensor:
        return functional.cross_entropy(self(batch), labels)


class Convolutions(nn.Module):
    """Kim (2014): 100 filters of each of the widths 3, 4 and 5, and the maximum over time."""

    width = 300

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(nn.Conv1d(channels, 100, n, padding=n - 1) for n in (3, 4, 5))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states, length = (states * mask[..., None]).mT, mask.shape[1]
        found = torch.cat([filters(states)[..., :length] for filters in self.filters], 1)
        return (found.relu() * mask[:, None]).amax(-1)


class BothWays(nn.Module):
    """A Bi-LSTM whose backward pass starts at each text's own end, whatever the padding."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(channels, HIDDEN_SIZE, batch_first=True)
        self.back = nn.LSTM(channels, HIDDEN_SIZE, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.arange(len(mask))[:, None]
        mirror = (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1])).clamp(min=0)
        return self.ahead(states)[0], self.back(states[rows, mirror])[0][rows, mirror]


def last(states: Tensor, mask: Tensor) -> Tensor:
    return states[torch.arange(len(mask)), (mask.sum(1) - 1).clamp(min=0)]


class CNN(Network):
    def __init__(self, vectors: Tensor, labels: int) -> None:
        super().__init__(vectors, Convolutions.width, labels)
        self.convolutions = Convolutions(vectors.shape[1])

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.convolutions(self.embed(batch), batch["attention_mask"]))


class LSTM(Network):
    def __init__(self, vectors: Tensor, labels: int) -> None:
        super().__init__(vectors, HIDDEN_SIZE, labels)
        self.lstm = nn.LSTM(vectors.shape[1], HIDDEN_SIZE, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(last(self.lstm(self.embed(batch))[0], batch["attention_mask"]))


class BiLSTM(Network):
    def __init__(self, vectors: Tensor, labels: int) -> None:
        super().__init__(vectors, 2 * HIDDEN_SIZE, labels)
        self.lstm = BothWays(vectors.shape[1])

    def forward(self, batch: Batch) -> Tensor:
        mask = batch["attention_mask"]
        ahead, back = self.lstm(self.embed(batch), mask)
        return self.head(torch.cat([last(ahead, mask), back[:, 0]], -1))


class TopicBiLSTMCNN(Network):
    """Each token's vector is joined with its topics, and read by a Bi-LSTM and then a CNN."""

    def __init__(self, vectors: Tensor, labels: int, topics: Tensor) -> None:
        super().__init__(vectors, Convolutions.width, labels)
        self.topics = topics
        self.lstm = BothWays(vectors.shape[1] + topics.shape[1])
        self.convolutions = Convolutions(2 * HIDDEN_SIZE)

    def forward(self, batch: Batch) -> Tensor:
        mask = batch["attention_mask"]
        joined = torch.cat([self.embed(batch), self.topics[batch["input_ids"]]], -1)
        return self.head(self.convolutions(torch.cat(self.lstm(joined, mask), -1), mask))


def topic_vectors(examples: Sequence[Example], size: int, seed: int) -> Tensor:
    """[size, topics]: the chance of each topic given a token, by latent Dirichlet allocation."""
    ids = [example["input_ids"] for example in examples]
    rows = np.repeat(np.arange(len(ids)), list(map(len, ids)))
    counts = sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(ids))), (len(ids), size))
    model = LatentDirichletAllocation(
        TOPICS, learning_method="online", batch_size=1024, max_iter=3, random_state=seed
    )
    weights = model.fit(counts).components_.T
    return torch.from_numpy(weights / weights.sum(1, keepdims=True)).float()
