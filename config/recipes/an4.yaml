# AN4 (Carnegie Mellon University), as `werflow init --recipe an4` lays it out. Every choice was made
# on dev.
datasets:
  train: {dir: data/train}
  dev: {dir: data/dev}
  test: {dir: data/test}
lexicon: an4.dic
lm: an4.lm
features: {type: fmllr}
perturb: {speeds: [0.9, 1, 1.1], volume: 6}
# Two networks, each with its own loss, make different mistakes. Their mean is decoded.
model:
  networks:
    ligru: {type: ligru, layers: 2, size: 128, bidirectional: true, dropout: 0.1}
    ligru_output: {type: mlp, size: N_out_pdf, activation: softmax}
    tdnnf: {type: tdnnf, size: 256, bottleneck: 48, dilation: [1, 2, 3, 3, 3], dropout: 0.1}
    tdnnf_output: {type: mlp, size: N_out_pdf, activation: softmax}
  graph:
    - recurrent = compute(ligru, features)
    - first = compute(ligru_output, recurrent)
    - delayed = compute(tdnnf, features)
    - second = compute(tdnnf_output, delayed)
    - posteriors = avg(first, second)
    - loss_final = cost_nll(posteriors, pdf)
    - err_final = cost_err(posteriors, pdf)
  outputs:
    posteriors: {priors: pdf}
seed: 1
train:
  epochs: 8
  batch_size: 8
  optimizer: {type: adamw, weight_decay: 0.05}
  lr: 0.003
  warmup: 0.5
  decay: cosine
  clip: 5
