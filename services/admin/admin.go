// Package admin serves the admin port: health checks for anyone, and the API, metrics and profiles for those who
// have the token.
package admin

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"mirapi/internal/problem"
	"mirapi/internal/seal"
	"mirapi/services/admin/operate"
)

// Config is what the admin port serves.
type Config struct {
	Token string
	// Ready says why the node should get no traffic, or returns nil. Anyone may read its error.
	Ready   func() error
	Metrics http.Handler
	// Operations and Console are nil on a node without the admin role. The console does its own sign-in.
	Operations *operate.Operations
	Console    http.Handler
	Log        *slog.Logger
}

// Handler returns the handler of the admin port. Tails and backups stream, so its server should have no write
// timeout, and should cancel their contexts when it shuts down.
func Handler(config Config) http.Handler {
	private := http.NewServeMux()
	if config.Metrics != nil {
		private.Handle("GET /metrics", config.Metrics)
	}
	private.HandleFunc("/debug/pprof/", pprof.Index)
	private.HandleFunc("/debug/pprof/profile", pprof.Profile)
	private.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	private.HandleFunc("/debug/pprof/trace", pprof.Trace)
	if config.Operations != nil {
		mountAPI(private, config.Operations, config.Log)
	} else {
		private.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) {
			refuse(w, http.StatusNotFound, "this node does not have the admin role; set MIRAPI_ADMIN_URL to one that does")
		})
	}

	open := http.NewServeMux()
	open.Handle("/", requireToken(config.Token, private))
	open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	open.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := config.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	if config.Console != nil {
		open.Handle("/console/", config.Console)
		open.Handle("GET /{$}", config.Console)
	}
	return open
}

func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, sent, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || !seal.Matches(strings.TrimSpace(sent), token) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="mirapi admin"`)
			refuse(w, http.StatusUnauthorized, "the admin token is missing or wrong; it is the gateway's MIRAPI_ADMIN_TOKEN, "+
				"or the file admin-token in its data directory, and goes in Authorization: Bearer")
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", problem.ContentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // fails only when the client has gone
}
