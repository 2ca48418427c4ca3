// Package jobstoretest gives a test a job store, and jobs in it.
package jobstoretest

import (
	"cmp"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace/noop"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/rescue"
)

type noJournal struct{}

func (noJournal) Record(*events.Event) {}

// Open opens a store until the test ends. The config needs only its Broker.
func Open(t testing.TB, config jobstore.Config) *jobstore.Store {
	t.Helper()
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Journal == nil {
		config.Journal = noJournal{}
	}
	if config.Tracer == nil {
		config.Tracer = noop.Tracer{}
	}
	store, err := jobstore.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

// Post returns a job that POSTs to the URL once, and is due now.
func Post(t testing.TB, tenant, url string) *jobstore.Submission {
	t.Helper()
	target, err := call.ParseURL(url)
	require.NoError(t, err)
	id := events.NewID()
	return &jobstore.Submission{Due: time.Now(), Lifetime: time.Hour, Call: &call.Call{
		ID:          id,
		Tenant:      tenant,
		Method:      http.MethodPost,
		Body:        []byte(`{"amount":2000}`),
		Targets:     []call.Target{{URL: target, Timeout: time.Minute}},
		UpstreamKey: id.String(),
	}}
}

// Replied makes the job one that has ended with that status: failed from 500 on, and otherwise answered.
func Replied(sub *jobstore.Submission, status int) *jobstore.Submission {
	sub.Tried = &job.Outcome{
		Host:     sub.Call.Targets[0].URL.Host,
		Status:   status,
		Reply:    &call.Reply{Status: status, Body: []byte(http.StatusText(status))},
		Progress: rescue.Progress{Tries: 1, Attempts: 1},
	}
	if status >= http.StatusInternalServerError {
		sub.Tried.Cause, sub.Tried.Failure = events.Cause_STATUS, events.Job_RETRIES_SPENT
	}
	return sub
}

// TimedOut makes the job one that has failed, and may have been applied.
func TimedOut(sub *jobstore.Submission) *jobstore.Submission {
	host := sub.Call.Targets[0].URL.Host
	sub.Tried = &job.Outcome{
		Host:     host,
		Cause:    events.Cause_TIMEOUT,
		Failure:  events.Job_RETRIES_SPENT,
		Progress: rescue.Progress{Tries: 1, Attempts: 1}.WithIndeterminate(rescue.IndeterminateWrite{Host: host, Cause: events.Cause_TIMEOUT, At: time.Now()}),
	}
	return sub
}

// Accept stores the job.
func Accept(t testing.TB, store *jobstore.Store, sub *jobstore.Submission) events.ID {
	t.Helper()
	id, err := store.Accept(t.Context(), sub)
	require.NoError(t, err)
	return id
}
