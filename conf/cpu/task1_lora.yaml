# Response generation in English with a current small language model, tuned by LoRA. docs/responses.md explains each key.
task: task1
backbone: HuggingFaceTB/SmolLM2-135M
tuning_share: 0.005
lengths:
  context: 256
  response: 128
whole_dialogues: true
sampled_words: 3000
train:
  epochs: 1
  max_steps: 150  # about a quarter of an hour on one core; null goes through all the data
  batch_size: 6
  micro_batch: 2
  learning_rate: 1.0e-3
  warmup: 0.05
  lora: 8
  freeze_layers: 10
decode:
  beams: 5
  max_tokens: 32
  no_repeat: 3
