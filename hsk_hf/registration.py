"""Importing this makes the Auto classes and `pipeline` know HS-K."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.modeling_hsk import HSKForSequenceClassification, HSKModel
from hsk_hf.pipelines import PhraseStructurePipeline
from hsk_hf.storage import SHIPPED_MODEL
from hsk_hf.tokenization_hsk import HSKTokenizer

AutoConfig.register(HSKConfig.model_type, HSKConfig, exist_ok=True)
AutoModel.register(HSKConfig, HSKModel, exist_ok=True)
AutoModelForSequenceClassification.register(HSKConfig, HSKForSequenceClassification, exist_ok=True)
AutoTokenizer.register(HSKConfig, HSKTokenizer, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(
    "phrase-structure",
    PhraseStructurePipeline,
    pt_model=AutoModelForSequenceClassification,
    default={"model": (str(SHIPPED_MODEL), None)},
    type="text",
)
# With this mark, saving the pipeline would list it in the config as remote code, and the folder
# would then demand `trust_remote_code=True` even where this package is imported.
del PhraseStructurePipeline._registered_impl  # type: ignore[attr-defined]
