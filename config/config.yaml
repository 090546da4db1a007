# The demonstration: 16 minutes of one speaker's telephone prompts. config/README.md has every key.
datasets:
  train: {dir: resources/demo/train, chunks: 2}
  dev: {dir: resources/demo/dev}
  test: {dir: resources/demo/test}
lexicon: resources/demo/lexicon.txt
model: chain
# The rest is for speed. On your own corpus, leave it to the preset.
gmm: {last: tri}
perturb: {speeds: [1]}
train: {epochs: 30, corrupt: {share: 0.3}}
