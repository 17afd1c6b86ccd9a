"""Importing this makes the Auto classes and `pipeline` know HS-K."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from hsk_hf import pipelines
from hsk_hf.configuration_hsk import HSKBaseConfig, HSKConfig
from hsk_hf.modeling_hsk import HSKForSequenceClassification, HSKModel
from hsk_hf.modeling_parser import HSKParserConfig, HSKParserModel
from hsk_hf.saving.locations import SHIPPED_MODEL, SHIPPED_PARSER
from hsk_hf.tokenization_hsk import HSKTokenizer

AutoConfig.register(HSKConfig.model_type, HSKConfig, exist_ok=True)
AutoConfig.register(HSKBaseConfig.model_type, HSKBaseConfig, exist_ok=True)
AutoConfig.register(HSKParserConfig.model_type, HSKParserConfig, exist_ok=True)
AutoModel.register(HSKConfig, HSKModel, exist_ok=True)
AutoModel.register(HSKParserConfig, HSKParserModel, exist_ok=True)
AutoModelForSequenceClassification.register(HSKConfig, HSKForSequenceClassification, exist_ok=True)
AutoTokenizer.register(HSKConfig, HSKTokenizer, exist_ok=True)

for task, pipeline, auto_class, default in (
    (
        "phrase-structure",
        pipelines.PhraseStructurePipeline,
        AutoModelForSequenceClassification,
        SHIPPED_MODEL,
    ),
    ("sentence-structure", pipelines.SentenceStructurePipeline, AutoModel, SHIPPED_PARSER),
):
    PIPELINE_REGISTRY.register_pipeline(
        task, pipeline, pt_model=auto_class, default={"model": (str(default), None)}, type="text"
    )
    # With this mark, saving the pipeline would list it in the config as remote code, and the folder
    # would then demand `trust_remote_code=True` even where this package is imported.
    del pipeline._registered_impl  # type: ignore[union-attr]

# It differs from the stock class for HS-K models alone.
PIPELINE_REGISTRY.supported_tasks["text-classification"]["impl"] = (
    pipelines.ColumnwiseClassificationPipeline
)
