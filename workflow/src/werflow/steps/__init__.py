"""A class for each rule, grouped as the rule files are.

Planning imports these modules, so a step imports a library that loads torch inside its `run`.
"""
