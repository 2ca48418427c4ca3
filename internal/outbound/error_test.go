package outbound_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/addrguard"
	"mirapi/internal/call"
	"mirapi/internal/connlimit"
	"mirapi/internal/outbound"
)

func TestClient_ClientCertificateRequest(t *testing.T) {
	for name, c := range map[string]struct {
		clientAuth tls.ClientAuthType
		version    uint16
		bodyBytes  int
		isSent     bool
	}{
		"RequiredInTLS12":           {clientAuth: tls.RequireAnyClientCert, version: tls.VersionTLS12},
		"RequiredInTLS13":           {clientAuth: tls.RequireAnyClientCert, version: tls.VersionTLS13},
		"RequiredWithLargeBody":     {clientAuth: tls.RequireAnyClientCert, version: tls.VersionTLS13, bodyBytes: 4 << 20},
		"OptionalAndResponseIsLost": {clientAuth: tls.RequestClientCert, version: tls.VersionTLS13, isSent: true},
	} {
		t.Run(name, func(t *testing.T) {
			var handled atomic.Bool
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				handled.Store(true)
				panic(http.ErrAbortHandler)
			}))
			server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{ClientAuth: c.clientAuth, MaxVersion: c.version}
			server.StartTLS()
			defer server.Close()
			roots := x509.NewCertPool()
			roots.AddCert(server.Certificate())
			guard, err := addrguard.New([]string{"127.0.0.1"}, nil, nil)
			require.NoError(t, err)
			url, err := call.ParseURL(server.URL)
			require.NoError(t, err)

			client := outbound.New(guard, roots, connlimit.New(1024))
			_, err = do(t.Context(), client, outbound.Request{Method: http.MethodPost, URL: url, Body: make([]byte, c.bodyBytes)})
			require.Error(t, err)
			assert.Equal(t, c.isSent, handled.Load())
			assert.Equal(t, c.isSent, outbound.ErrorOf(err).Sent)
			assert.Equal(t, !c.isSent, outbound.ErrorOf(err).Cause == events.Cause_CONNECT)
		})
	}
}

func TestClient_ReleasesConnectionSlots(t *testing.T) {
	guard, err := addrguard.New([]string{"127.0.0.1"}, nil, nil)
	require.NoError(t, err)
	limiter := connlimit.New(16)
	client := outbound.New(guard, nil, limiter)
	for range 20 { // each leaves an idle connection, or a broken one
		for _, response := range []string{ok, ""} {
			up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool { return say(conn, response) && response != "" })
			_, err := do(t.Context(), client, outbound.Request{Method: http.MethodPost, URL: up.url})
			require.Equal(t, response == "", err != nil, err)
			assert.EqualValues(t, 1, up.requests.Load())
		}
	}
	assert.LessOrEqual(t, limiter.Stats().OpenCount, int64(8))
}
