# AN4 (Carnegie Mellon University), as `werflow init --recipe an4` lays it out.
datasets:
  train: {dir: data/train}
  dev: {dir: data/dev}
  test: {dir: data/test}
lexicon: an4.dic
lm: an4.lm
model: mlp
