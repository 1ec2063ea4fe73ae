import os

# Before any test imports it: onnxruntime would report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
