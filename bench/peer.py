"""Times Python expressions for the benchmark: one JSON request and one reply on each line."""

import gc
import json
import sys
import timeit
from typing import Any

import numpy as np
import tensorflow as tf


def serve(request: dict[str, Any], names: dict[str, Any]) -> Any:
    if "setup" in request:
        names.clear()
        gc.collect()
        names.update(np=np, tf=tf, path=request["path"])
        exec(request["setup"], names)
        return None
    if "time" in request:
        return timeit.timeit(request["time"], number=request["n"], globals=names)
    np.asarray(eval(request["answer"], names), np.float64).tofile(request["path"])
    return None


if __name__ == "__main__":
    scope: dict[str, Any] = {}
    for line in sys.stdin:
        print(json.dumps(serve(json.loads(line), scope)), flush=True)
