package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mirapi/internal/broker"
	"mirapi/internal/pause"
)

// nats.go has no calls for snapshots, so this file speaks that part of JetStream's API.

const (
	chunkSize = 128 << 10
	// patience bounds each exchange with the server, and the wait for a cluster that is electing a leader.
	patience = time.Minute
)

// apiMessage is the parts of JetStream's requests and replies that snapshots use.
type apiMessage struct {
	Error          *jetstream.APIError     `json:"error,omitempty"`
	Config         *jetstream.StreamConfig `json:"config,omitempty"`
	State          *jetstream.StreamState  `json:"state,omitempty"`
	DeliverSubject string                  `json:"deliver_subject,omitempty"`
	NoConsumers    bool                    `json:"no_consumers,omitempty"`
}

// request asks again while a cluster has done nothing because it is not ready. One that has just started may not
// have heard of all its servers, and a server can name a subject before the others have heard that it listens there.
func request(ctx context.Context, conn *nats.Conn, subject string, body []byte) (apiMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		reply, err := ask(ctx, conn, subject, body)
		notReady := errors.Is(err, nats.ErrNoResponders) || broker.NotReady(err)
		if !notReady || !pause.For(ctx, 100*time.Millisecond) {
			return reply, err
		}
	}
}

func ask(ctx context.Context, conn *nats.Conn, subject string, body []byte) (reply apiMessage, err error) {
	msg, err := conn.RequestWithContext(ctx, subject, body)
	if err != nil || len(msg.Data) == 0 { // a chunk's acknowledgement is empty
		return reply, err
	}
	if err := json.Unmarshal(msg.Data, &reply); err != nil || reply.Error == nil {
		return reply, err
	}
	return reply, reply.Error
}

// snapshot copies a stream to w.
func snapshot(ctx context.Context, conn *nats.Conn, name string, w io.Writer) (Stream, error) {
	sub, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return Stream{}, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // the connection may be gone already
	body, _ := json.Marshal(apiMessage{DeliverSubject: sub.Subject, NoConsumers: true})
	reply, err := request(ctx, conn, fmt.Sprintf(server.JSApiStreamSnapshotT, name), body)
	if err != nil {
		return Stream{}, err
	}
	messages, err := countMessages(io.TeeReader(&chunks{ctx: ctx, sub: sub}, w))
	return Stream{Config: *reply.Config, State: *reply.State, Messages: messages}, err
}

// chunks reads a snapshot as the server sends it.
type chunks struct {
	ctx  context.Context
	sub  *nats.Subscription
	left []byte
	end  error
}

func (c *chunks) Read(p []byte) (int, error) {
	if len(c.left) == 0 && c.end == nil {
		c.left, c.end = c.next()
	}
	if len(c.left) == 0 {
		return 0, c.end
	}
	n := copy(p, c.left)
	c.left = c.left[n:]
	return n, nil
}

func (c *chunks) next() ([]byte, error) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	msg, err := c.sub.NextMsgWithContext(ctx)
	if err != nil {
		return nil, err
	}
	switch status := msg.Header.Get("Status"); {
	case status != "" && status != "204":
		return nil, fmt.Errorf("NATS ended the snapshot: %s %s", status, msg.Header.Get("Description"))
	case len(msg.Data) == 0:
		return nil, io.EOF
	case msg.Reply == "": // the last chunk
		return msg.Data, nil
	}
	return msg.Data, msg.Respond(nil)
}

// countMessages reads a snapshot to its end, which checks its checksums and that it is not cut short.
func countMessages(snapshot io.Reader) (count uint64, err error) {
	plain := s2.NewReader(snapshot)
	for entries := archive.NewReader(plain); ; {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return count, io.ErrUnexpectedEOF
		case err != nil:
			return count, fmt.Errorf("read a snapshot of NATS 2.15 or later: %w", err)
		case header.Sequence != 0:
			count++
		case header.Name == "": // marks the end
			_, err := io.Copy(io.Discard, plain)
			return count, err
		}
	}
}

// restore creates a stream from its snapshot, and returns the state that the server then reports.
func restore(ctx context.Context, conn *nats.Conn, stream Stream, snapshot io.Reader) (*jetstream.StreamState, error) {
	body, _ := json.Marshal(apiMessage{Config: &stream.Config, State: &stream.State})
	started, err := request(ctx, conn, fmt.Sprintf(server.JSApiStreamRestoreT, stream.Config.Name), body)
	if err != nil {
		return nil, err
	}
	for chunk := make([]byte, chunkSize); ; {
		n, err := io.ReadFull(snapshot, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		reply, err := request(ctx, conn, started.DeliverSubject, chunk[:n])
		if err != nil || n == 0 { // an empty chunk ends the snapshot
			return reply.State, err
		}
	}
}
