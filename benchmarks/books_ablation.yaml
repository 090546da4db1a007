# One change at a time to `chain`, on an hour of books. docs/performance.md has the command and the table.
model: chain
train: {threads: 1}
experiments:
  base: {}
  no_masks: {train: {spec_augment: {time_spacing: null, feature_masks: 0, warp: 0}}}
  no_filterbank: {features: {type: fmllr}}
  fmllr: {streams: {adapted: {type: fmllr}}}
  no_corruption: {train: {corrupt: {share: 0, pauses: 0}}}
  ctc: {model: ctc}
