"""What a linguist does with parsed texts: search them, and count their structures."""
