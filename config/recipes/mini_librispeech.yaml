# Mini LibriSpeech (OpenSLR 31): 5 hours of LibriSpeech (Panayotov, Chen, Povey and Khudanpur;
# CC BY 4.0). It has no test set of its own. The first run downloads everything.
datasets:
  train: https://www.openslr.org/resources/31/train-clean-5.tar.gz#path=LibriSpeech/train-clean-5
  dev: https://www.openslr.org/resources/31/dev-clean-2.tar.gz#path=LibriSpeech/dev-clean-2
  test: https://www.openslr.org/resources/12/test-clean.tar.gz#path=LibriSpeech/test-clean&sha256=39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23
lexicon: https://www.openslr.org/resources/11/librispeech-lexicon.txt
lm: https://www.openslr.org/resources/11/3-gram.pruned.3e-7.arpa.gz
model: chain
