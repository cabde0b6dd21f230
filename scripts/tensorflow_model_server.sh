#!/bin/sh
# Stands in for TF Serving's binary, in the Dockerfile's serve target. Like that
# one, it listens on every address unless a later --host says otherwise.
exec tensorbridge serve --host=0.0.0.0 "$@"
