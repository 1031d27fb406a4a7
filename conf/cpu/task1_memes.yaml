# One model writes the reply, then says whether a meme follows and which, as MOD's own baseline does.
task: task1
backbone: auto
meme_head: true
context_memes: true
tuning_share: 0.01
lengths:
  context: 96
  response: 48
sampled_words: 3000
train:
  epochs: 1
  max_steps: 220  # null goes through all the data
  batch_size: 16
  micro_batch: 8
  learning_rate: 3.0e-4
  head_learning_rate: 1.0e-3
  warmup: 0.05
  freeze_words: true
  freeze_layers: 2
decode:
  beams: 5
  max_tokens: 32
  no_repeat: 3
