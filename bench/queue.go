package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/tensorbridge/tensorbridge/shmqueue"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

const unixSocket = "Unix socket"

// A link is one end of a two-way connection between processes.
type link struct {
	send    func(*tensormap.Map)
	receive func(*answer)
}

func queueLink(ctx context.Context, in, out *shmqueue.Queue) link {
	return link{
		send: func(m *tensormap.Map) { check(out.Send(ctx, m)) },
		receive: func(a *answer) {
			m := must(in.Receive(ctx))
			keep(a, m)
			check(m.Close())
		},
	}
}

// socketLink carries maps of one size in the flat form, reusing its buffers.
func socketLink(socket *os.File, size int) link {
	reader, in, out := bufio.NewReaderSize(socket, 64<<10), make([]byte, size), make([]byte, 0, size)
	return link{
		send: func(m *tensormap.Map) { must(socket.Write(must(tensormap.AppendFlat(out, m)))) },
		receive: func(a *answer) {
			must(io.ReadFull(reader, in))
			keep(a, must(tensormap.ParseFlat(in)))
		},
	}
}

// An order asks the producer for N maps, each sent at once or as a reply.
type order struct {
	Link         string
	Keys, Floats int
	N            int
	Reply        bool
}

// produce is the other process. Its arguments name the two queues.
func produce(queues []string) {
	in, out := must(shmqueue.Open(queues[0])), must(shmqueue.Open(queues[1]))
	defer in.Close()
	defer out.Close()

	// Standard input closes when the benchmark ends, even in the middle of an order.
	ctx, cancel := context.WithCancel(background)
	orders := make(chan order)
	go func() {
		defer cancel()
		defer close(orders)
		var o order
		for decoder := json.NewDecoder(os.Stdin); decoder.Decode(&o) == nil; {
			orders <- o
		}
	}()

	var m *tensormap.Map
	var links map[string]link
	for o := range orders {
		if m == nil {
			m = mapSize{o.Keys, o.Floats}.build()
			links = bothLinks(ctx, in, out, os.NewFile(3, "socket"), m)
		}
		l := links[o.Link]
		for range o.N {
			if o.Reply {
				l.receive(nil)
			}
			l.send(m)
		}
	}
}

func bothLinks(ctx context.Context, in, out *shmqueue.Queue, socket *os.File, m *tensormap.Map) map[string]link {
	return map[string]link{ours: queueLink(ctx, in, out), unixSocket: socketLink(socket, must(tensormap.FlatSize(m)))}
}

// startProducer returns our ends of the links to a new process, and where to write its orders.
func startProducer(s *stage, m *tensormap.Map) (map[string]link, *json.Encoder) {
	names := []string{fmt.Sprintf("bench-%d-out", os.Getpid()), fmt.Sprintf("bench-%d-in", os.Getpid())}
	out := opened(s, must(shmqueue.Create(names[0], shmqueue.Config{MaxMessages: 128, MaxBytes: 1 << 20})))
	in := opened(s, must(shmqueue.Create(names[1], shmqueue.Config{MaxMessages: 128, MaxBytes: big(256 << 20)})))
	pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	near, far := opened(s, os.NewFile(uintptr(pair[0]), "near")), os.NewFile(uintptr(pair[1]), "far")
	defer far.Close()

	cmd := child("producer", names...)
	cmd.ExtraFiles = []*os.File{far}
	orders := serving(cmd)
	ctx, exited := context.WithCancel(background)
	go func() {
		defer exited()
		_ = cmd.Wait() // it has printed any failure, and a receive now fails too
	}()
	s.later(func() {
		orders.Close()
		<-ctx.Done()
	})
	return bothLinks(ctx, in, out, near, m), json.NewEncoder(orders)
}

func queueRow(name string, size mapSize, reply bool, quoted []contender, goals ...goal) row {
	return newRow(fmt.Sprintf("%s, %v", name, size), func(s *stage) (contenders []contender) {
		m := size.build()
		links, orders := startProducer(s, m)
		for _, name := range []string{ours, unixSocket} {
			l := links[name]
			transfer := func(n int, a *answer) {
				check(orders.Encode(order{name, size.keys, size.floats, n, reply}))
				for range n {
					if reply {
						l.send(m)
					}
					l.receive(a)
				}
			}
			contenders = append(contenders, contender{
				name:   name,
				batch:  func(n int) time.Duration { return timeOf(func() { transfer(n, nil) }) },
				answer: func(a *answer) { transfer(1, a) },
			})
		}
		return append(append(contenders, quoted...), copyOf(m))
	}, goals...)
}

func queueRows() []row {
	stream := func(size mapSize, perSecond float64) row {
		return queueRow("one of a stream", size, false, []contender{quote(1e6 / perSecond)}, overGraphlearn(3))
	}
	quick := goal{"under 50 µs", func(r result) bool { return r.nanos(ours) < 50_000 }}
	return []row{
		stream(fewSmall, 160_000), stream(manySmall, 3300), stream(fewLarge(), 500),
		queueRow("one of a stream", mapSize{10_000, 16}, false, nil),
		queueRow("round trip", fewSmall, true, []contender{quote(1080)}, quick),
	}
}
