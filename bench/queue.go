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
	receive func(use func(*tensormap.Map))
}

func ignore(*tensormap.Map) {}

func queueLink(ctx context.Context, in, out *shmqueue.Queue) link {
	return link{
		send: func(m *tensormap.Map) { check(out.Send(ctx, m)) },
		receive: func(use func(*tensormap.Map)) {
			m := must(in.Receive(ctx))
			use(m)
			check(m.Close())
		},
	}
}

// socketLink carries maps of one size in the flat form, reusing its buffers.
func socketLink(socket *os.File, size int) link {
	reader, in, out := bufio.NewReaderSize(socket, 64<<10), make([]byte, size), make([]byte, 0, size)
	return link{
		send: func(m *tensormap.Map) { must(socket.Write(must(tensormap.AppendFlat(out, m)))) },
		receive: func(use func(*tensormap.Map)) {
			must(io.ReadFull(reader, in))
			use(must(tensormap.ParseFlat(in)))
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
				l.receive(ignore)
			}
			l.send(m)
		}
	}
}

func bothLinks(ctx context.Context, in, out *shmqueue.Queue, socket *os.File, m *tensormap.Map) map[string]link {
	return map[string]link{ours: queueLink(ctx, in, out), unixSocket: socketLink(socket, must(tensormap.FlatSize(m)))}
}

// startProducer returns our ends of the links to a new process, and where to write its orders.
func startProducer(s *fixture, m *tensormap.Map) (map[string]link, *json.Encoder) {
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

// An exchange is what the two processes do with each map.
type exchange string

const (
	streamed  exchange = "one of a stream"
	inspected exchange = "one of a stream, viewing every tensor"
	roundTrip exchange = "round trip"
)

func queueRow(kind exchange, size mapSize, goals ...goal) row {
	return newRow(fmt.Sprintf("%s, %v", kind, size), func(s *fixture) (contenders []contender) {
		m, reply, use := size.build(), kind == roundTrip, ignore
		if kind == inspected {
			use = viewerOf(m)
		}
		links, orders := startProducer(s, m)
		for _, name := range []string{ours, unixSocket} {
			l := links[name]
			transfer := func(n int, use func(*tensormap.Map)) {
				check(orders.Encode(order{name, size.keys, size.floats, n, reply}))
				for range n {
					if reply {
						l.send(m)
					}
					l.receive(use)
				}
			}
			contenders = append(contenders, contender{
				name:   name,
				batch:  func(n int) time.Duration { return timeOf(func() { transfer(n, use) }) },
				answer: func(a *answer) { transfer(1, func(m *tensormap.Map) { keep(a, m) }) },
			})
		}
		return append(contenders, copyOf(m))
	}, goals...)
}

func queueRows() []row {
	quick := goal{"under 50 µs", func(r result) bool { return r.nanos(ours) < 50_000 }}
	return []row{
		queueRow(streamed, fewSmall), queueRow(streamed, manySmall), queueRow(streamed, fewLarge()), queueRow(streamed, mapSize{10_000, 16}),
		queueRow(inspected, fewSmall), queueRow(inspected, manySmall), queueRow(roundTrip, fewSmall, quick),
	}
}
