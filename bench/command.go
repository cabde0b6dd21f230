package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"
	tg "github.com/galeone/tfgo"
)

type jsonMessage struct {
	Inputs  map[string][]float32 `json:"inputs,omitempty"`
	Outputs map[string][]float32 `json:"outputs,omitempty"`
}

// runWithTfgo is the least program that does the command's job on the affine model.
func runWithTfgo(dir, file string) {
	var request jsonMessage
	check(json.Unmarshal(must(os.ReadFile(file)), &request))
	model := tg.LoadModel(dir, []string{"serve"}, nil)
	feeds := map[old.Output]*old.Tensor{model.Op("serving_default_x", 0): must(old.NewTensor(request.Inputs["x"]))}
	y := model.Exec([]old.Output{model.Op("StatefulPartitionedCall", 0)}, feeds)[0]
	check(json.NewEncoder(os.Stdout).Encode(jsonMessage{Outputs: map[string][]float32{"y": y.Value().([]float32)}}))
	runtime.KeepAlive(y)
}

const runWithPython = `
import json, sys, tensorflow as tf
model, x = tf.saved_model.load(sys.argv[1]), json.load(open(sys.argv[2]))["inputs"]["x"]
y = model.signatures["serving_default"](x=tf.constant(x, tf.float32))["y"]
print(json.dumps({"outputs": {"y": y.numpy().tolist()}}))`

// process times a whole program, from its start to its exit.
func process(name string, command func() *exec.Cmd) contender {
	return inGo(name, func(a *answer) {
		if printed := output(command()); a != nil {
			var response jsonMessage
			check(json.Unmarshal(printed, &response))
			keep(a, response.Outputs["y"])
		}
	})
}

func commandRow(n int, besidePython bool) row {
	return newRow(fmt.Sprintf("run affine, %s numbers in and out as JSON", count(n)), func(s *fixture) []contender {
		binary, dir := s.path("bin", "tensorbridge"), tiny().dir(s)
		request := s.file("request.json", must(json.Marshal(jsonMessage{Inputs: map[string][]float32{"x": floats(n)}})))
		contenders := []contender{
			process(ours, func() *exec.Cmd { return exec.Command(binary, "run", dir, "--json", request) }),
			process(tfgo, func() *exec.Cmd { return child("tfgo", dir, request) }),
		}
		if besidePython && os.Getenv(pythonVariable) != "" {
			contenders = append(contenders, process(python, func() *exec.Cmd { return pythonCommand("-c", runWithPython, dir, request) }))
		}
		output(exec.Command("go", "-C", s.repo, "build", "-o", "bin/tensorbridge", "./cmd/tensorbridge"))
		return contenders
	}, kernelBound)
}

func commandRows() []row {
	return []row{commandRow(3, true), commandRow(big(300_000), false), commandRow(big(3_000_000), false)}
}
