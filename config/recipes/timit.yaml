# TIMIT (LDC93S1), as `werflow init --recipe timit --source COPY` lays it out.
# Each "word" is a phone, so %WER is the phone error rate.
datasets:
  train: {dir: data/train}
  dev: {dir: data/dev}
  test: {dir: data/test}
lexicon: lexicon.txt
lm_order: 2
model: chain
score:
  map: phones.48-39.map
