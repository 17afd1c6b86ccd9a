"""What turns tokens into vectors. A new backbone is a file here and a line in `BACKBONES`."""

from hsk_hf.models.backbones import encoder, interface, pretrained, scratch

# `--base MODEL` goes to the first that accepts the model's config.
BACKBONES: dict[str, type[interface.Backbone]] = {
    "none": scratch.FromScratch,
    "base": pretrained.OnBase,
    "encoder": encoder.OnEncoder,
}
