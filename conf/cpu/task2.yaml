# Meme retrieval on a laptop. docs/retrieval.md explains each key.
task: task2
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
lengths: {dialogue: 48, meme: 12}

interaction: funnel
loss: softmax
negatives: popular
negative_count: 7
prior_weight: tuned
evidence: true
usage_head: true

train:
  epochs: 2
  batch_size: 24
  micro_batch: 12
  learning_rate: 1.0e-4
  head_learning_rate: 1.0e-3
  freeze_words: true
  freeze_layers: 6
