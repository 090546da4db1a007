"""From corpora as their publishers lay them out to working folders."""
