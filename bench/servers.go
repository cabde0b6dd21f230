package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	old "github.com/galeone/tensorflow/tensorflow/go"
	pb "github.com/galeone/tensorflow/tensorflow/go/core/protobuf/for_core_protos_go_proto"
	tg "github.com/galeone/tfgo"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/tensor"
)

const predictPath = "/v1/models/m:predict"

// freePorts returns ports of the loopback address that were free a moment ago.
func freePorts(n int) (ports []string) {
	for range n {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// listening starts a server, and returns when it has opened its port. The fixture stops it.
func (s *fixture) listening(cmd *exec.Cmd, port string) {
	var log bytes.Buffer
	cmd.Stderr, cmd.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	ended := make(chan struct{})
	var stopping atomic.Bool
	go func() {
		if err := cmd.Wait(); !stopping.Load() {
			fmt.Fprintf(os.Stderr, "%s ended: %v\n%s", cmd, err, &log)
		}
		close(ended)
	}()
	s.later(func() {
		stopping.Store(true)
		_ = cmd.Process.Kill() // fails only if it has ended
		<-ended
	})
	for {
		select {
		case <-ended:
			panic(errors.New("a server did not start"))
		case <-time.After(20 * time.Millisecond):
		}
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			check(conn.Close())
			return
		}
	}
}

// ourServer starts the command, with a model named m.
func (s *fixture) ourServer(dir string, flags ...string) (cmd *exec.Cmd, restPort, grpcPort string) {
	output(exec.Command("go", "-C", s.repo, "build", "-o", "bin/tensorbridge", "./cmd/tensorbridge"))
	ports := freePorts(2)
	cmd = exec.Command(s.path("bin", "tensorbridge"), append([]string{"serve", dir, "--model_name=m", "--rest_api_port=" + ports[0], "--port=" + ports[1]}, flags...)...)
	s.listening(cmd, ports[0])
	return cmd, ports[0], ports[1]
}

// serveWithTfgo is a plain model server: tfgo behind net/http and encoding/json.
func serveWithTfgo(dir, port string) {
	var saved pb.SavedModel
	check(proto.Unmarshal(must(os.ReadFile(filepath.Join(dir, "saved_model.pb"))), &saved))
	signature, model := saved.MetaGraphs[0].SignatureDef["serving_default"], tg.LoadModel(dir, []string{"serve"}, nil)
	outputOf := func(info *pb.TensorInfo) old.Output { at := endpoint(info.GetName()); return model.Op(at.Op, at.Index) }

	// The request's type is the struct that a user would write for this model.
	var fields []reflect.StructField
	var feeds, fetches []old.Output
	for name, info := range signature.Inputs {
		nested := map[tensor.DType]reflect.Type{tensor.Float32: reflect.TypeFor[float32](), tensor.Int32: reflect.TypeFor[int32]()}[tensor.DType(info.Dtype)]
		for range info.TensorShape.Dim {
			nested = reflect.SliceOf(nested)
		}
		fields, feeds = append(fields, reflect.StructField{Name: fmt.Sprint("F", len(fields)), Type: nested, Tag: reflect.StructTag(`json:"` + name + `"`)}), append(feeds, outputOf(info))
	}
	for _, info := range signature.Outputs {
		fetches = append(fetches, outputOf(info))
	}
	inputsType := reflect.StructOf(fields)
	check(http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inputs, fed := reflect.New(inputsType), map[old.Output]*old.Tensor{}
		check(json.NewDecoder(r.Body).Decode(&struct{ Inputs any }{inputs.Interface()}))
		for i, feed := range feeds {
			fed[feed] = must(old.NewTensor(inputs.Elem().Field(i).Interface()))
		}
		y := model.Exec(fetches, fed)[0]
		check(json.NewEncoder(w).Encode(map[string]any{"outputs": y.Value()}))
		runtime.KeepAlive(y)
	})))
}

// serveNothing is the floor: what net/http, the loopback interface and the client cost.
func serveNothing(port string) {
	check(http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		must(io.WriteString(w, "{}"))
	})))
}

// A lightClient shares the cores with the server that it times, so it does as little
// as it can: it sends requests that were written out beforehand.
type lightClient struct {
	port string
	idle chan *lightConn
}

type lightConn struct {
	net.Conn
	answers *bufio.Reader
}

func (s *fixture) lightClient(port string) *lightClient {
	c := &lightClient{port, make(chan *lightConn, 1024)}
	s.later(func() {
		for len(c.idle) > 0 {
			check((<-c.idle).Close())
		}
	})
	return c
}

func httpRequest(path string, body []byte) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
}

var errNotOK = errors.New("the answer is not 200 OK")

func (c *lightClient) send(request []byte) (answer []byte, err error) {
	var conn *lightConn
	select {
	case conn = <-c.idle:
	default:
		dialed := must(net.Dial("tcp", "127.0.0.1:"+c.port))
		conn = &lightConn{dialed, bufio.NewReader(dialed)}
	}
	must(conn.Write(request))
	resp, err := http.ReadResponse(conn.answers, nil)
	check(err)
	answer = must(io.ReadAll(resp.Body))
	check(resp.Body.Close())
	if c.idle <- conn; resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%w: %s", errNotOK, answer)
	}
	return answer, nil
}
