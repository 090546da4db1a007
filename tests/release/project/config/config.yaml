# The run whose results are stored. Between them, the experiments fill every file of an export and
# hold weights of every type of network.
datasets:
  train: {dir: data/train, chunks: 1}
  dev: {dir: data/dev}
  test: {dir: data/test}
lexicon: lexicon.txt
lm_order: 2
gmm:
  position_dependent: false
  mono: {iterations: 10, gaussians: 150}
  tri: {iterations: 3, leaves: 1, gaussians: 150}  # no splits: any release finds as many states
model: {preset: mlp, context: {features: [1, 1]}, networks: {encoder: {layers: 1, size: 32}}}
train: {epochs: 3, optimizer: adam, lr: 0.01, threads: 1}
decode: {beam: 11, lattice_beam: 3, min_active: 20, max_active: 300}
score: {lm_weights: [6, 9, 12], penalties: [0, 0.5]}
experiments:
  plain: {}
  adapted:
    features: {type: fmllr}
    gmm:
      last: sat
      lda: {iterations: 3, leaves: 130, gaussians: 150, dim: 16}
      sat: {iterations: 3, leaves: 130, gaussians: 150}
    priors: posteriors
    rescore: {lm: unigram.arpa}
    score: {mbr: true}
  chain:  # fMLLR from a GMM of its own, and G2P for aligning
    language: en
    model: &small_chain
      preset: chain
      networks:
        front: {size: [4, 6]}
        encoder: {layers: 2, size: 48, bottleneck: 16}
        prefinal: {size: 32}
    gmm:
      lda: {iterations: 3, leaves: 130, gaussians: 150, dim: 16}
      sat: {iterations: 3, leaves: 130, gaussians: 150}
    lfmmi: {leaves: 100}
    perturb: &one_speed {speeds: [1]}
    train: &quick
      epochs: 8
      batch_size: 4
      optimizer: muon
      spec_augment: {time_spacing: null, feature_masks: 0, warp: 0}
  ctc:  # subword units, and lattices rescored with the unpruned n-gram
    model: {<<: *small_chain, preset: ctc}
    lexicon: null
    subwords: 120
    lm: {text: [prompts.txt], order: 3, prune: 0.001}
    perturb: *one_speed
    train: {<<: *quick, epochs: 16}
  tuned:  # a pretrained encoder and a neural LM
    model:
      preset: fine_tuned
      networks: {top: {size: 48, bottleneck: 16}, prefinal: {size: 32}, mix: {dropout: 0}}
    encoder: {name: pretrained/encoder, precision: fp32}
    neural_lm: {name: pretrained/lm, nbest: 8}
    lm_order: 1
    decode: {lattice_beam: 6}
    train: {<<: *quick, precision: fp32}
  every:
    streams: {samples: {type: waveform, deltas: 0}}
    train: {epochs: 4, batch_size: 4}
    model:
      context: {samples: [1, 1]}
      networks:
        mlp: {type: mlp, size: 16, batch_norm: true, layer_norm: true, input_batch_norm: true}
        cnn: {type: cnn, size: 2, kernel: 5, pool: 4}
        sincnet: {type: sincnet, size: 2, kernel: 33, stride: 8, pool: 13}
        log_mel: {type: log_mel, filters: 4, window: 200, shift: 80}
        channel_average: {type: channel_average, weights: [0.25, 0.75]}
        rnn: {type: rnn, size: 4}
        lstm: {type: lstm, size: 4, bidirectional: true}
        gru: {type: gru, size: 4, layer_norm: true}
        ligru: {type: ligru, size: 4, dropout: 0.1}
        minimal_gru: {type: minimal_gru, size: 4}
        qlstm: {type: qlstm, size: 4}
        fusion_rnn: {type: fusion_rnn, size: 4, microphones: 2}
        rnn_cudnn: {type: rnn_cudnn, size: 4}
        lstm_cudnn: {type: lstm_cudnn, size: 4}
        gru_cudnn: {type: gru_cudnn, size: 4}
        sru: {type: sru, size: 4}
        tdnnf: {type: tdnnf, size: 4, bottleneck: 2, dilation: [1, 2]}
        conformer: {type: conformer, size: 4, heads: 1, kernel: 3}
        own: {type: custom, library: own_network.py, class: Squash, options: {size: 4}}
        output: {type: mlp, size: N_out_pdf, activation: softmax}
      graph: |
        x = compute(mlp, features)
        y1 = compute(cnn, x)
        y2 = compute(sincnet, samples)
        y3 = compute(log_mel, samples)
        y4 = compute(channel_average, x)
        y5 = compute(rnn, x)
        y6 = compute(lstm, x)
        y7 = compute(gru, x)
        y8 = compute(ligru, x)
        y9 = compute(minimal_gru, x)
        y10 = compute(qlstm, x)
        y11 = compute(fusion_rnn, x)
        y12 = compute(rnn_cudnn, x)
        y13 = compute(lstm_cudnn, x)
        y14 = compute(gru_cudnn, x)
        y15 = compute(sru, x)
        y16 = compute(tdnnf, x)
        y17 = compute(conformer, x)
        y18 = compute(own, x)
        z2 = concatenate(y1, y2)
        z3 = concatenate(z2, y3)
        z4 = concatenate(z3, y4)
        z5 = concatenate(z4, y5)
        z6 = concatenate(z5, y6)
        z7 = concatenate(z6, y7)
        z8 = concatenate(z7, y8)
        z9 = concatenate(z8, y9)
        z10 = concatenate(z9, y10)
        z11 = concatenate(z10, y11)
        z12 = concatenate(z11, y12)
        z13 = concatenate(z12, y13)
        z14 = concatenate(z13, y14)
        z15 = concatenate(z14, y15)
        z16 = concatenate(z15, y16)
        z17 = concatenate(z16, y17)
        z18 = concatenate(z17, y18)
        posteriors = compute(output, z18)
        loss_final = cost_nll(posteriors, pdf)
        err_final = cost_err(posteriors, pdf)
