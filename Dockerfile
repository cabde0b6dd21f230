# The tensorbridge command on TensorFlow's own image. See docs/docker.md.
#
#   docker build -t tensorbridge .
#   docker build -t tensorbridge --build-arg TENSORFLOW_IMAGE=tensorflow/tensorflow:2.21.0-gpu .
#   docker build -t tensorbridge-serving --target serve .
#   docker build --target test .

ARG GO_IMAGE=golang:1.26
ARG TENSORFLOW_IMAGE=tensorflow/tensorflow:2.21.0

FROM ${GO_IMAGE} AS go
WORKDIR /src
COPY go.mod go.sum ./
RUN GOMODCACHE=/modules go mod download

# Go's image has a newer glibc than TensorFlow's, so Go moves here to link
# against the one that the binary will run on.
FROM ${TENSORFLOW_IMAGE} AS source
RUN command -v gcc || (apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev)
COPY --from=go /usr/local/go /usr/local/go
COPY --from=go /modules /modules
ENV PATH=/usr/local/go/bin:$PATH GOMODCACHE=/modules CGO_ENABLED=1
WORKDIR /src
COPY . .

FROM source AS test
RUN go test ./...

FROM source AS build
ARG VERSION=devel
RUN go build -trimpath -ldflags "-X main.version=${VERSION}" -o /tensorbridge ./cmd/tensorbridge

FROM ${TENSORFLOW_IMAGE} AS command
# The -gpu image has cuDNN 8, and without cuDNN 9 its own wheel skips every GPU.
# The wheel finds this package beside itself.
RUN if ldconfig -p | grep -q 'libcudnn\.so\.8' && ! ldconfig -p | grep -q 'libcudnn\.so\.9'; then \
      pip install --no-cache-dir --no-deps 'nvidia-cudnn-cu12==9.3.0.75'; \
    fi
COPY --from=build /tensorbridge /usr/local/bin/tensorbridge
USER 65532:65532
ENTRYPOINT ["tensorbridge"]
CMD ["--help"]

# Takes the place of the image tensorflow/serving.
FROM command AS serve
COPY scripts/tensorflow_model_server.sh /usr/bin/tensorflow_model_server
ENV MODEL_BASE_PATH=/models MODEL_NAME=model
EXPOSE 8500 8501
ENTRYPOINT ["sh", "-c", "exec tensorflow_model_server --port=8500 --rest_api_port=8501 --model_name=\"$MODEL_NAME\" --model_base_path=\"$MODEL_BASE_PATH/$MODEL_NAME\" \"$@\"", "serve"]
CMD []

# The last stage is the default one.
FROM command
