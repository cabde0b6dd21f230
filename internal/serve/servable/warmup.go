package servable

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"math/bits"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	warmUpFile = "assets.extra/tf_serving_warmup_requests"
	maxRecords = 1000 // TF Serving's limit
	// maxSamples is for each signature. They stay in memory while the version loads.
	maxSamples = 4
)

// readWarmUp returns nothing if the version has no warm-up file.
func readWarmUp(dir string) (records []*servingpb.PredictionLog, err error) {
	path := filepath.Join(dir, warmUpFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for err == nil && len(data) > 0 {
		if len(records) == maxRecords {
			return nil, fmt.Errorf("%s: the number of warmup records exceeds the maximum (%d)", path, maxRecords)
		}
		var payload []byte
		record := new(servingpb.PredictionLog)
		if payload, data, err = cutRecord(data); err == nil {
			err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(payload, record)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: record %d: %w", path, len(records), err)
		}
		records = append(records, record)
	}
	return records, err
}

var errRecord = errors.New("it is truncated or damaged, or the file is not an uncompressed TFRecord")

// cutRecord reads a TFRecord's length, the length's checksum, the payload and the payload's checksum.
func cutRecord(data []byte) (payload, rest []byte, err error) {
	const header, checksum = 12, 4
	if len(data) < header+checksum || !matches(data[:8], data[8:]) {
		return nil, nil, errRecord
	}
	length, rest := binary.LittleEndian.Uint64(data), data[header:]
	if length > uint64(len(rest)-checksum) || !matches(rest[:length], rest[length:]) {
		return nil, nil, errRecord
	}
	return rest[:length], rest[length+checksum:], nil
}

func matches(data, checksum []byte) bool {
	const mask = 0xa282ead8
	return bits.RotateLeft32(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), -15)+mask == binary.LittleEndian.Uint32(checksum)
}

// ownMemory is for a model's own requests, which clients' limits do not bind.
func ownMemory() *limits.Share {
	return &limits.Share{Budget: &limits.Budget{Limits: limits.Limits{RequestBytes: math.MaxInt32, BytesInFlight: math.MaxInt64}}}
}

func (v *Version) replay(ctx context.Context, records []*servingpb.PredictionLog) error {
	for i, record := range records {
		for range v.settings.WarmUpRepeats {
			if err := v.replayOne(ctx, record); err != nil {
				return fmt.Errorf("%s: record %d: %w", warmUpFile, i, err)
			}
		}
	}
	return nil
}

func (v *Version) replayOne(ctx context.Context, record *servingpb.PredictionLog) (err error) {
	switch {
	case record.PredictLog != nil:
		_, err = v.Predict(ctx, record.PredictLog.Request, ownMemory())
	case record.ClassifyLog != nil:
		_, err = v.Infer(ctx, ClassifyMethod, record.ClassifyLog.Request, ownMemory())
	case record.RegressLog != nil:
		_, err = v.Infer(ctx, RegressMethod, record.RegressLog.Request, ownMemory())
	case record.MultiInferenceLog != nil:
		_, err = v.MultiInference(ctx, record.MultiInferenceLog.Request, ownMemory())
	default:
		err = errors.New("it is not a PredictionLog of Predict, Classify, Regress or MultiInference")
	}
	return err
}

// samplesOf returns the inputs of the first records of each signature. It leaves
// a bad record for replay to report.
func samplesOf(records []*servingpb.PredictionLog) (samples []tf.Tensors) {
	taken := map[string]int{}
	for _, record := range records {
		predict, examples := record.PredictLog.GetRequest(), cmp.Or(record.ClassifyLog, record.RegressLog).GetRequest()
		signature := cmp.Or(predict.GetModelSpec(), examples.GetModelSpec()).GetSignatureName()
		if taken[signature]++; taken[signature] > maxSamples {
			continue
		}
		if predict != nil {
			if in, err := decodeInputs(predict.Inputs, ownMemory()); err == nil {
				samples = append(samples, in)
			}
		} else if t, err := examplesOf(cmp.Or(examples.GetInput(), record.MultiInferenceLog.GetRequest().GetInput()), ownMemory()); err == nil {
			samples = append(samples, tf.Tensors{examplesInput: t})
		}
	}
	return samples
}
