"""Collecting the images of posts on X, and finding a country's accounts."""
