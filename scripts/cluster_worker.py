"""Runs one task of the two-worker cluster that the tests use, until its input closes.

Usage: python scripts/cluster_worker.py TASK
TensorFlow's server listens on every interface and trusts everyone. The tests
start this inside a network namespace that has only loopback.
"""

import os
import sys

import tensorflow as tf

cluster = tf.train.ClusterSpec({"worker": ["127.0.0.1:2222", "127.0.0.1:2223"]})
server = tf.distribute.Server(cluster, job_name="worker", task_index=int(sys.argv[1]))
print("ready", flush=True)
sys.stdin.read()
os._exit(0)  # a server cannot be stopped
