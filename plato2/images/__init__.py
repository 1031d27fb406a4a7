"""Decoding stills, video and Lottie, and converting them for a browser or a chat platform."""
