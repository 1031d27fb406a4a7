"""Running a network on Paddle or on ONNX Runtime, and exporting it from one to the other."""
