"""`scripts/check-gpu`: does training on this machine give the right numbers, and how fast?"""
