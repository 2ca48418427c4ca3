package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mirapi/internal/cafile"
	"mirapi/internal/pause"
)

// lostAfter is how long a node goes on without NATS. Its copy of the keys may be that much out of date.
const lostAfter = 30 * time.Second

// Remote says how to reach NATS servers outside the process.
type Remote struct {
	// URL lists servers, with commas between them. It may hold a user and password or a token, and tls:// asks for TLS.
	URL string
	// CredsFile holds a user's JWT and seed.
	CredsFile string
	// CAFile holds the roots to trust instead of the system's. CertFile and KeyFile identify this node.
	CAFile, CertFile, KeyFile string
}

// Connect waits until a server answers or ctx ends. From then on the connection mends itself.
func Connect(ctx context.Context, remote Remote, log *slog.Logger) (*Broker, error) {
	b := &Broker{Replicas: 1, log: log.With("component", "nats")}
	options := append(remote.options(), b.watchConnection()...)
	for tries := 0; ; tries++ {
		var err error
		if b.Conn, err = nats.Connect(remote.URL, options...); err == nil {
			break
		}
		if _, malformed := errors.AsType[*url.Error](err); malformed { // its text would show the password
			return nil, errors.New("--nats-url is not valid; it looks like nats://user:password@a:4222,nats://b:4222")
		}
		if !unreachable(err) {
			return nil, fmt.Errorf("connect to NATS: %w", err)
		}
		if tries%20 == 0 {
			b.log.Warn("waiting for NATS", "error", err)
		}
		if !pause.For(ctx, 250*time.Millisecond) {
			return nil, fmt.Errorf("connect to NATS: %w", err)
		}
	}
	// Counting the servers instead would give one replica for good to whoever starts before the third server.
	if b.Conn.ConnectedClusterName() != "" {
		b.Replicas = 3
	}
	var err error
	if b.JS, err = jetstream.New(b.Conn); err != nil {
		b.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return b, nil
}

// unreachable tells a server that is not up yet from one that will never let this node in.
func unreachable(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, nats.ErrTLS) {
		return false
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

func (r Remote) options() []nats.Option {
	options := []nats.Option{
		nats.Name("mirapi"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// A link that is cut without a reset shows within 8 s. By default it would take 6 minutes.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(10 * time.Second),
	}
	if r.CredsFile != "" {
		options = append(options, nats.UserCredentials(r.CredsFile))
	}
	if r.CAFile != "" {
		options = append(options, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) {
			roots := x509.NewCertPool()
			return roots, cafile.AddTo(roots, r.CAFile)
		}))
	}
	if r.CertFile != "" || r.KeyFile != "" {
		options = append(options, nats.ClientCert(r.CertFile, r.KeyFile))
	}
	return options
}

func (b *Broker) watchConnection() []nats.Option {
	return []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			now := time.Now()
			b.awaySince.CompareAndSwap(nil, &now)
			b.log.Warn("lost the connection to NATS", "error", err)
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			b.awaySince.Store(nil)
			b.log.Info("connected to NATS again", "server", conn.ConnectedAddr())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.log.Warn("NATS reported an error", "error", err)
		}),
	}
}

// Lost reports whether NATS has been away for 30 s. Such a node is not ready, and answers 503.
// It is cheap enough to ask for every request.
func (b *Broker) Lost() bool {
	since := b.awaySince.Load()
	return since != nil && time.Since(*since) >= lostAfter
}
