from hsk_hf.text.tags import Tagged

__all__ = ["Tagged"]
