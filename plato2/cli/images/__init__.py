"""The commands for heaps of images."""
