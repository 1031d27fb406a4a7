# Emotion classification on a laptop. docs/emotion.md explains each key.
task: task3
backbone: auto  # BERT for Chinese, and the multilingual MiniLM otherwise
lengths: {dialogue: 30, meme: 12}
tuning_share: 0.02

emotion_flow: true
flow_head: true
description_prediction: true
description_vocabulary: names
pooling: response
blend: 0.3

train:
  epochs: 1
  batch_size: 24
  micro_batch: 24
  learning_rate: 7.0e-5
  head_learning_rate: 3.0e-4
  freeze_words: true
  freeze_layers: 8
