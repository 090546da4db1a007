# One change at a time to `chain`, for a GPU. Give it after a config that names the data.
model: chain
train: {cuda_graphs: true, threads: 2}
experiments:
  base: {}
  adamw: {train: {optimizer: {type: adamw}, lr: 0.003}}
  no_masks: {train: {spec_augment: {time_spacing: null, feature_masks: 0, warp: 0}}}
  no_filterbank: {features: {type: fmllr}}
  no_fmllr: {gmm: {last: tri}}
  ctc: {model: ctc}
