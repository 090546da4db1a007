"""The recogniser's search in this process: a beam search of HCLG, then the whole LM."""
