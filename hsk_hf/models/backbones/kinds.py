"""The backbones that a config can name. A new one is a file here and a line in this table."""

from hsk_hf.models.backbones.encoder import OnEncoder
from hsk_hf.models.backbones.interface import Backbone
from hsk_hf.models.backbones.pretrained import OnBase
from hsk_hf.models.backbones.scratch import FromScratch

BACKBONES: dict[str, type[Backbone]] = {
    "none": FromScratch,
    "base": OnBase,
    "encoder": OnEncoder,
}
