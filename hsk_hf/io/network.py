"""What every request to the Hugging Face Hub may raise."""

from huggingface_hub.errors import HTTPError

# The errors of the Hub's HTTP client, such as a refused connection, are no OSErrors.
NETWORK_ERRORS = (OSError, HTTPError)
