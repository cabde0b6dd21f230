package main

import (
	"fmt"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/bench/internal/floor"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

const theirCodec = "TensorFlow's codec"

func decoded(data []byte) *tensormap.Map {
	m := tensormap.New()
	check(m.UnmarshalBinary(data))
	return m
}

func ourEncoder(m *tensormap.Map, reuse bool) contender {
	var buffer []byte
	return inGo(ours, func(a *answer) {
		if reuse {
			buffer = must(m.AppendBinary(buffer[:0]))
		} else {
			buffer = must(m.MarshalBinary())
		}
		if a != nil {
			keep(a, decoded(buffer))
		}
	})
}

func ourDecoder(m *tensormap.Map) contender {
	data := must(m.MarshalBinary())
	return inGo(ours, func(a *answer) { keep(a, decoded(data)) })
}

// A codec is TensorFlow's ParseTensor and SerializeTensor on one map, run inline from C.
type codec struct{ parse, serialize, both floor.Call }

func newCodec(s *fixture, m *tensormap.Map) codec {
	const variantType = old.DataType(tensor.Variant)
	g := newSketch()
	g.op("out", "SerializeTensor", nil, g.op("map", "ParseTensor", attrs{"out_type": variantType}, g.placeholder("in", old.String)))
	session := opened(s, g.inC(inlineConfig))
	prepare := func(in input, fetch string) floor.Call {
		return graphPlan([]input{in}, fetch).prepare(session)
	}
	encoded := newInput("in", []string{string(must(m.MarshalBinary()))})
	parse := prepare(encoded, "map")
	return codec{parse, prepare(input{name: "map", floor: parse.Keep()}, "out"), prepare(encoded, "out")}
}

func serializedBy(call floor.Call) func(*answer) {
	return func(a *answer) { keep(a, decoded([]byte(call.Results()[0].Strings[0]))) }
}

func encodeRow(name string, size mapSize, reuse bool) row {
	return newRow(fmt.Sprintf("%s, %v", name, size), func(s *fixture) []contender {
		m := size.build()
		c := newCodec(s, m)
		return []contender{ourEncoder(m, reuse), inC(theirCodec, c.serialize).checkedBy(serializedBy(c.serialize))}
	}, times(2, theirCodec))
}

func decodeRow(size mapSize) row {
	return newRow(fmt.Sprint("decode, ", size), func(s *fixture) []contender {
		m := size.build()
		c := newCodec(s, m)
		return []contender{ourDecoder(m), inC(theirCodec, c.parse).checkedBy(serializedBy(c.both))}
	}, times(2, theirCodec))
}

func linearRow(name string, job func(*tensormap.Map) contender) row {
	size := mapSize{10 * big(100_000), 4}
	return newRow(fmt.Sprintf("%s, %v", name, size), func(*fixture) []contender {
		return []contender{job(size.build()), scale(job(mapSize{size.keys / 10, size.floats}.build()), 10)}
	}, within(1.5, 0, scaled))
}

const pythonOnBytes = "Python, bytes in and out"

// mapCallSetup converts a dict of arrays as directly as Python can: it writes and
// reads the protocol buffers, which is far faster than an op for each key.
const mapCallSetup = `
from tensorflow.core.framework.tensor_pb2 import TensorProto, VariantTensorDataProto
model, data, key = tf.saved_model.load(%q), open(path, "rb").read(), tf.constant("key1")
def on_bytes(data):
    out = model.signatures["serving_default"](m=tf.io.parse_tensor(data, tf.variant), key=key)
    return tf.io.serialize_tensor(out["map"]).numpy()
def decode(data):
    content = TensorProto.FromString(data).tensor_content
    start = next(i for i, byte in enumerate(content) if byte < 128) + 1
    parts = iter(VariantTensorDataProto.FromString(content[start:]).tensors)
    return {k.string_val[0]: np.array(v.float_val, np.float32) for k, v in zip(parts, parts)}
def encode(arrays):
    proto = TensorProto(dtype=21)
    add = proto.variant_val.add(type_name="tensorflow::TensorMap").tensors.add
    for name, array in arrays.items():
        add(dtype=7).string_val.append(name)
        add(dtype=1, tensor_content=array.tobytes()).tensor_shape.dim.add(size=len(array))
    return proto.SerializeToString()
arrays = decode(data)`

// mapCallRow has a graph look up a key, add an entry and return the map.
func mapCallRow(size mapSize) row {
	return newRow(fmt.Sprint("a call with a map in and out, ", size), func(s *fixture) []contender {
		m, w := size.build(), workload{model: "maps"}
		setup, path := fmt.Sprintf(mapCallSetup, w.dir(s)), s.file("map", must(m.MarshalBinary()))
		onDicts := script{setup: setup, job: `decode(on_bytes(encode(arrays)))[b"doubled"]`}.on(s, path)
		onBytes := script{setup: setup, job: "on_bytes(data)", answer: `decode(on_bytes(data))[b"doubled"]`}.on(s, path)
		onBytes.name = pythonOnBytes
		sig := w.load(s)
		return []contender{inGo(ours, func(a *answer) {
			out := must(sig.Call(background, tf.Tensors{"m": must(variant.Encode(m)), "key": tensor.Scalar("key1")}))
			returned := tensormap.New()
			check(variant.Decode(out["map"], returned))
			doubled, _ := returned.Get("doubled")
			read(a, doubled)
		}), onDicts, onBytes, mapCallFloor(s, w, size, m)}
	}, times(1, pythonOnBytes))
}

// mapCallFloor is TensorFlow's own part: parsing the map, running the model and serializing.
// For large values that time depends on which blocks malloc maps afresh, so it is no floor, and a copy each way is.
func mapCallFloor(s *fixture, w workload, size mapSize, m *tensormap.Map) contender {
	if size == fewLarge() {
		return copying(2 * must(tensormap.FlatSize(m)))
	}
	c := newCodec(s, m)
	p := planOf(w.dir(s), "", []input{{name: "m", floor: c.parse.Keep()}, newInput("key", []string{"key1"})})
	run := p.prepare(opened(s, floor.LoadModel(w.dir(s), inlineConfig)))
	return baseline(cFloor, func() {
		c.both.Run(1)
		run.Run(1)
	})
}

func codecRows() (rows []row) {
	tenTimes := mapSize{big(10_000), 16}
	for _, size := range []mapSize{fewSmall, manySmall, tenTimes, fewLarge()} {
		rows = append(rows, encodeRow("encode", size, false), decodeRow(size))
	}
	return append(rows,
		encodeRow("encode into a buffer", manySmall, true), encodeRow("encode into a buffer", fewLarge(), true),
		linearRow("encode", func(m *tensormap.Map) contender { return ourEncoder(m, false) }), linearRow("decode", ourDecoder),
		mapCallRow(fewSmall), mapCallRow(manySmall), mapCallRow(tenTimes), mapCallRow(fewLarge()))
}
