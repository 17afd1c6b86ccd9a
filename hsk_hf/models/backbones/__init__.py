"""What turns tokens into vectors: from scratch, our base, or a Hugging Face encoder."""
