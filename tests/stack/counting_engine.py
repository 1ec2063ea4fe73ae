"""The engine's program, which also logs how many jobs it still holds whenever one has ended."""

import gc
import sys

from skewtune.engine import process, tuner
from skewtune.engine.messages import Job

release_job = tuner._release_job


def release_and_count(trial):
    release_job(trial)
    print("Jobs held:", sum(type(each) is Job for each in gc.get_objects()), flush=True)


if __name__ == "__main__":
    tuner._release_job = release_and_count
    process.serve(*sys.argv[1:])
