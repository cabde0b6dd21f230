package rpc

import (
	"context"
	"net"

	"google.golang.org/grpc/peer"
)

// Listener lets the Guard count what arrives through l, and what is yet to leave.
func (g *Guard) Listener(l net.Listener) net.Listener { return listener{l, g} }

type listener struct {
	net.Listener
	guard *Guard
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, guard: l.guard}
	c.open, c.closed = context.WithCancel(context.Background())
	return c, nil
}

type conn struct {
	net.Conn
	guard  *Guard
	open   context.Context // ends with Close
	closed context.CancelFunc
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.guard.add(n)
	return n, err
}

func (c *conn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// localAddr leads a handler to its connection, of which grpc-go shows it only the addresses.
type localAddr struct {
	net.Addr
	conn *conn
}

func (c *conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

// connOf returns nil for a request that came through no Guard's listener.
func connOf(ctx context.Context) *conn {
	p, ok := peer.FromContext(ctx)
	if !ok {
		return nil
	}
	address, _ := p.LocalAddr.(localAddr)
	return address.conn
}
