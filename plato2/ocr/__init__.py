"""Reading the text in an image."""
