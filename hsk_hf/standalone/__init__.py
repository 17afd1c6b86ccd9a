"""What an exported model runs, and the package shares: answers from arrays, without torch.

`hsk export` copies these modules, and all that they import, into the exported folder.
"""
