# LibriSpeech (OpenSLR 12; Panayotov, Chen, Povey and Khudanpur; CC BY 4.0).
# The first run downloads the sets that `use` names, and no others.
use:
  train: [train] # 100 hours; add train_360 and train_500 for all 960
  dev: [dev]
  test: [test]
datasets:
  train: https://www.openslr.org/resources/12/train-clean-100.tar.gz#path=LibriSpeech/train-clean-100&sha256=d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2
  train_360: https://www.openslr.org/resources/12/train-clean-360.tar.gz#path=LibriSpeech/train-clean-360&sha256=146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf
  train_500: https://www.openslr.org/resources/12/train-other-500.tar.gz#path=LibriSpeech/train-other-500&sha256=ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2
  dev: https://www.openslr.org/resources/12/dev-clean.tar.gz#path=LibriSpeech/dev-clean&sha256=76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3
  dev_other: https://www.openslr.org/resources/12/dev-other.tar.gz#path=LibriSpeech/dev-other&sha256=12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365
  test: https://www.openslr.org/resources/12/test-clean.tar.gz#path=LibriSpeech/test-clean&sha256=39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23
  test_other: https://www.openslr.org/resources/12/test-other.tar.gz#path=LibriSpeech/test-other&sha256=d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29
lexicon: https://www.openslr.org/resources/11/librispeech-lexicon.txt
lm: https://www.openslr.org/resources/11/3-gram.pruned.3e-7.arpa.gz
model: chain
