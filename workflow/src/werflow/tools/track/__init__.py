"""The word error rate of every commit of a branch."""
