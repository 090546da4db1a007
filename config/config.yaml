# The demonstration: 16 minutes of one speaker's telephone prompts. config/README.md has every key.
datasets:
  train: {dir: resources/demo/train, chunks: 2}
  dev: {dir: resources/demo/dev}
  test: {dir: resources/demo/test}
lexicon: resources/demo/lexicon.txt
model: mlp
train:
  epochs: 12
  batch_size: 256
  optimizer: {type: adamw, weight_decay: 0.05}
  lr: 0.002*6|0.0006*3|0.0002*3
