"""CPU seconds and peak memory of `skewtune check` on large tables, beside other checkouts'.

python benchmarks/checking.py [--against FOLDER]... [--tables long,wide] [--formats csv,npz]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import HERE, importing_from


class Shape(NamedTuple):
    rows: int
    columns: int
    classes: int = 2
    mixed: bool = False


TABLES = {
    "medium": Shape(100_000, 30),
    "long": Shape(1_000_000, 30),
    "wide": Shape(2_000, 5_000),
    "narrow": Shape(2_000, 500),
    "classes": Shape(100_000, 30, classes=200),
    "mixed": Shape(100_000, 30, mixed=True),
    "long-mixed": Shape(1_000_000, 30, mixed=True),
}


def make_table(shape: Shape) -> pd.DataFrame:
    """A mixed one has ten columns of categories, one of dates, and 5 % blanks in every third."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(shape.rows, shape.columns)).round(6)
    table = pd.DataFrame(values).add_prefix("x")
    if shape.mixed:
        for at in range(10):
            names = np.array([f"kind {n}" for n in range(3 + 10 * at)], object)
            table[f"x{at}"] = rng.choice(names, shape.rows)
        seconds = pd.to_timedelta(rng.integers(10**8, size=shape.rows), "s")
        table["x10"] = pd.Timestamp("2020-01-01") + seconds
        for name in table.columns[::3]:
            table[name] = table[name].mask(rng.random(shape.rows) < 0.05)
    is_rare = rng.random(shape.rows) < max(0.01, 100 / shape.rows)
    labels = is_rare if shape.classes == 2 else rng.integers(shape.classes, size=shape.rows)
    return pd.concat([table, pd.Series(labels.astype(int), name="label")], axis=1)


def write_table(name: str, path: Path) -> None:
    table = make_table(TABLES[name])
    if path.suffix == ".npz":
        np.savez(path, x=table.drop(columns="label").to_numpy(), y=table["label"].to_numpy())
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False)


def check(checkout: Path, path: Path) -> tuple[float, float, str]:
    """CPU seconds, peak GB, and the id of the study, which hashes the data as it was read."""
    command = [sys.executable, "-m", "skewtune", "check", str(path), "--target", "label", "--json"]
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, env=importing_from(checkout), stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"check failed in {checkout} on {path.name}.")
        output.seek(0)
        study = json.load(output)["id"]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, action="append", default=[], metavar="FOLDER")
    parser.add_argument("--tables", default="medium,long,wide", help=", ".join(TABLES))
    parser.add_argument("--formats", default="csv", help="csv, parquet, npz")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="Keep the tables for next time."
    )
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_table(options.write[0], Path(options.write[1]))
        return

    print("| table | checkout | CPU s | peak GB | times this one's CPU | study |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.tables.split(","):
            for suffix in options.formats.split(","):
                if suffix == "npz" and TABLES[name].mixed:
                    continue
                path = Path(options.keep or scratch, f"{name}.{suffix}")
                if not path.exists():
                    # Apart, since a child's peak memory starts from its parent's.
                    subprocess.run([sys.executable, __file__, "--write", name, path], check=True)
                own = None
                for checkout in (HERE, *options.against):
                    seconds, peak, study = check(checkout, path)
                    own = own or seconds
                    print(
                        f"| {path.name} | {checkout.name} | {seconds:.1f} | {peak:.2f} "
                        f"| {seconds / own:.1f} | {study} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
