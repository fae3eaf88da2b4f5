"""Compare icarogw's ln L on an exported catalogue with that of `sirenmdc loglike`.

python benchmarks/against_icarogw.py CHALLENGE_DIR --python ICAROGW_PYTHON [--cut 60]

The points are draws of the challenge's mc fit. icarogw needs an environment of its own, with
Python 3.12: install it there from https://github.com/simone-mastrogiovanni/icarogw.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sirenmdc.io.posterior import Posterior


def sirenmdc(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "sirenmdc", *map(str, arguments)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--python", required=True, help="of an environment that has icarogw")
    parser.add_argument("--cut", default="60")
    parser.add_argument("--points", type=int, default=20)
    options = parser.parse_args()
    root, cut = options.challenge, options.cut
    samples = Posterior.read(root / f"fits/snr{cut}/mc/posterior.h5").samples
    points = pd.DataFrame(samples).sample(options.points, random_state=0)
    files = [f"--events={root}/catalogs/snr{cut}/events.h5"]
    files += [f"--injections={root}/injections/injections.h5"]

    with TemporaryDirectory() as folder:
        points.to_csv(table := f"{folder}/points.csv", index=False)
        sirenmdc("loglike", *files, "--points", table, "--method=mc", f"--out={folder}/ours.csv")
        ours = pd.read_csv(f"{folder}/ours.csv").log_likelihood
        sirenmdc("export", *files, "--format=icarogw", "--out", folder)
        command = [options.python, Path(__file__).with_name("icarogw_side.py"), folder]
        question = points.to_json(orient="records", double_precision=15)
        answer = subprocess.run(
            command, input=question, stdout=subprocess.PIPE, text=True, check=True
        )
    difference = json.loads(answer.stdout) - ours
    print(f"ln L spans {ours.min():.2f} to {ours.max():.2f} over {len(ours)} points")
    print(f"icarogw less ours: mean {difference.mean():.4f}, at most {difference.abs().max():.4f}")


if __name__ == "__main__":
    main()
