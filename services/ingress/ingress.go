// Package ingress is the door that applications call. It authenticates, guards, deduplicates and routes a request,
// hands it to an executor or stores it as a job, and relays the reply. pipeline.go lists those steps in order.
package ingress

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel/trace"

	"mirapi/internal/broker"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/connlimit"
	"mirapi/internal/credential"
	"mirapi/internal/httpserver"
	"mirapi/internal/jobstore"
	"mirapi/internal/journal"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
	"mirapi/internal/registry"
	"mirapi/internal/seal"
	"mirapi/internal/socket"
	"mirapi/internal/state"
)

const (
	// ownPrefix starts the paths that are the gateway's own, and never a target's.
	ownPrefix      = "/_mirapi/"
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// idleTimeout is longer than clients' usual 90 s, so that they close first and never write into a closing connection.
	idleTimeout = 2 * time.Minute
)

// Config is what the service works with.
type Config struct {
	Listener *net.TCPListener
	// TLS is nil for plain HTTP.
	TLS      *tls.Config
	Broker   *broker.Broker
	Secret   seal.Secret
	Registry *registry.Registry
	Locks    state.Locks
	Executor call.Executor
	// Jobs stores the requests that become jobs.
	Jobs *jobstore.Store
	// Client vets the URLs that are called later. The ingress sends nothing through it.
	Client      *outbound.Client
	Budget      *budget.Budget
	Connections *connlimit.Limiter
	Journal     *journal.Writer
	Tracer      trace.Tracer
	Log         *slog.Logger

	// MaxBody bounds a request's body, as sent and decoded.
	MaxBody int64
	// MaxTimeout caps a waiting call's attempt.
	MaxTimeout time.Duration
	// DrainTimeout is how long calls in flight may go on once Run's context has ended.
	DrainTimeout time.Duration
}

// Service is the ingress.
type Service struct {
	Config
	cipher            journal.Cipher
	bodyHash          seal.QuickHash
	keyring           *credential.Keyring
	disconnectMonitor *socket.Lookout
	requests          sync.Pool
	// rejecting is a semaphore of maxRejecting.
	rejecting chan struct{}
}

// New returns the service.
func New(config Config) *Service {
	s := &Service{
		Config: config, cipher: journal.NewCipher(config.Secret), bodyHash: newBodyHash(config.Secret),
		keyring: credential.NewKeyring(), disconnectMonitor: socket.NewLookout(), rejecting: make(chan struct{}, maxRejecting),
	}
	s.requests.New = func() any { return new(request) }
	return s
}

// Run serves until ctx ends, and then drains.
func (s *Service) Run(ctx context.Context) error {
	return httpserver.Serve(ctx, &http.Server{
		Handler:           s.router(),
		TLSConfig:         s.TLS,
		ConnContext:       socket.ConnContext,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       stallLimit, // until the body's first bytes; pacedBody moves it on from there
		IdleTimeout:       idleTimeout,
		// net/http's own refusal is plain text, so it is left only the headers far above the limit.
		MaxHeaderBytes:               2 * maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}, socket.Listener{TCPListener: s.Listener, Requests: s.disconnectMonitor, Admit: s.admitConnection}, s.DrainTimeout)
}

// router passes on any method and any path but the gateway's own.
func (s *Service) router() http.HandlerFunc {
	own := echo.New()
	s.mountJobs(own)
	own.HTTPErrorHandler = func(err error, c echo.Context) {
		s.handle(c.Response().Writer, c.Request(), func(*request) error {
			if err == echo.ErrMethodNotAllowed { //nolint:errorlint // the router returns it bare
				return problem.New(problem.MethodNotAllowed, "This path does not take that method. The Allow header lists those that it takes.")
			}
			return problem.New(problem.NotFound, "Paths under %s are the gateway's own, and this is none of them.", ownPrefix)
		})
	}
	return func(out http.ResponseWriter, in *http.Request) {
		if strings.HasPrefix(in.URL.Path, ownPrefix) {
			own.ServeHTTP(out, in)
		} else {
			s.handle(out, in, s.proxy)
		}
	}
}
