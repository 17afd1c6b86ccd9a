"""The behaviour of old models. Importing this enters it in the tables of choices."""

from torch import Tensor

from hsk_hf.config import ModelConfig
from hsk_hf.legacy import sentences, spelling
from hsk_hf.legacy.parser import MorphemeParser
from hsk_hf.models.explanations import IMPORTANCE, token_shares
from hsk_hf.models.priors import PRIORS
from hsk_hf.models.state import ClassifierState
from hsk_hf.models.tasks.base import Task
from hsk_hf.nn.heads.interface import pick
from hsk_hf.nn.parser import PARSERS
from hsk_hf.phrases.prior import PhrasePrior, rules_state
from hsk_hf.text.sentences import SPLITTERS
from hsk_hf.text.words import SPELLINGS, Spelling


def share_of_lead(state: ClassifierState, task: Task, columns: Tensor | None) -> Tensor:
    """Return [phrases]: each phrase's share of the label's lead over the other labels."""
    logits = pick(state.logits, columns)[state.phrases.texts.index]
    shares = state.phrases.tokens.sum(token_shares(state, columns))
    return task.support(shares, logits, logits.argmax(-1), state.bias)[:, 0]


def custom_prior(config: ModelConfig) -> PhrasePrior:
    """The rules with a correction that was fitted on a user's sentences."""
    return PhrasePrior(rules_state, corrected=True)


IMPORTANCE["share"] = share_of_lead
PARSERS["morphemes"] = MorphemeParser
PRIORS["custom"] = custom_prior
SPELLINGS["syllables"] = Spelling(spelling.southern, cuts_at_stops=False)
SPLITTERS["stops"] = sentences.line_ends
