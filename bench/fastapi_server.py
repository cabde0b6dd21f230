"""A plain model server: Python TensorFlow behind FastAPI.

Usage: python fastapi_server.py MODEL PORT
"""

import sys
from typing import Any

import tensorflow as tf
import uvicorn
from fastapi import FastAPI

model = tf.saved_model.load(sys.argv[1])
signature = model.signatures["serving_default"]
specs = signature.structured_input_signature[1]
app = FastAPI()


@app.post("/v1/models/m:predict")
def predict(request: dict[str, Any]) -> dict[str, Any]:
    inputs = {name: tf.constant(value, specs[name].dtype) for name, value in request["inputs"].items()}
    (output,) = signature(**inputs).values()
    return {"outputs": output.numpy().tolist()}


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning", timeout_keep_alive=600)
