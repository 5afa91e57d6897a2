"""The paper's five comparison methods and a TF-IDF rival. They run on one machine.

This module alone can be imported without scikit-learn.
"""

PAPER_BASELINES = ("CCE", "miGraph", "miFV", "miVLAD", "WELLSVM")
RIVAL = "TF-IDF"
