"""Train an sSSM model: `spark-submit jobs/train_sssm.py`, with the flags of `ssmil train`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["train", "--solver", "sssm", "--engine", "spark", *sys.argv[1:]]))
