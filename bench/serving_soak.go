package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/lists"
)

var soakRequests = flag.Int("serving-soak", 0, "send tensorbridge serve this many `requests` while 20 versions roll out, and watch its memory")

const (
	soakVersions = 20
	// soakTolerance is in MiB, from the lowest of the second and third tenths to the lowest of the last two.
	soakTolerance = 8
)

// soakServing has 64 clients call a batched model over both protocols. Every tenth request
// names a model that no other has, and must fail; any other failure ends the run.
func soakServing(w io.Writer, repo string, requests, versions int) error {
	s := &fixture{repo: repo}
	defer s.close()
	base, model := s.scratch("versions"), os.DirFS(s.path("testdata", "models", "mlp"))
	publish := func(version int) {
		check(os.CopyFS(filepath.Join(base, strconv.Itoa(version)), model)) // file by file, as cp does
	}
	publish(0)
	cmd, restPort, grpcPort := s.ourServer(base, "--enable_batching")
	inputs := servedModels()[slices.IndexFunc(servedModels(), func(m loadedModel) bool { return m.name == "mlp" })].requests()
	texts, client := lists.Map(inputs, jsonRequest), s.lightClient(restPort)
	rest, rpc := s.overREST("", restPort, texts), s.overGRPC("", grpcPort, lists.Map(inputs, protoRequest))

	var sent atomic.Int64
	var done atomic.Bool
	var clients sync.WaitGroup
	for range 64 {
		clients.Go(func() {
			for !done.Load() {
				switch i := int(sent.Add(1)); {
				case i%10 == 0:
					if _, err := client.send(httpRequest(fmt.Sprintf("/v1/models/m%d:predict", i), []byte(`{"inputs": 1}`))); !errors.Is(err, errNotOK) {
						panic("a missing model answered")
					}
				case i%3 == 0:
					check(rpc.serve(context.Background(), i))
				default:
					check(rest.serve(context.Background(), i))
				}
			}
		})
	}
	start, body := time.Now(), texts[0][strings.Index(string(texts[0]), "{"):]
	var resident []float64
	for version := 1; version <= versions; version++ {
		publish(version)
		for {
			time.Sleep(10 * time.Millisecond)
			_, err := client.send(httpRequest(fmt.Sprintf("/v1/models/m/versions/%d:predict", version), body))
			if err == nil && sent.Load() >= int64(requests*version/versions) {
				break
			}
		}
		resident = append(resident, residentMiB(cmd.Process.Pid))
	}
	done.Store(true)
	clients.Wait()
	span := max(versions/5, 1)
	growth := slices.Min(resident[versions-span:]) - slices.Min(resident[span/2:][:span])
	fmt.Fprintf(w, "%s requests and %d versions in %.0f s, none failed; MiB after each version %.0f; growth %+.1f\n",
		count(int(sent.Load())), versions, time.Since(start).Seconds(), resident, growth)
	if growth > soakTolerance && versions == soakVersions {
		return fmt.Errorf("resident memory grew by %.1f MiB", growth)
	}
	return nil
}

func residentMiB(pid int) float64 {
	pages := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)))))[1]
	return float64(must(strconv.Atoi(pages))*os.Getpagesize()) / (1 << 20)
}
