package callback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/propagation"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/outbound"
)

// errUnsendable means that the callback cannot be put together. That counts as a try, so that it ends after a day.
var errUnsendable = errors.New("the callback cannot be sent")

// failure is the body of a failed job's callback.
type failure struct {
	Error string `json:"error"`
	JobID string `json:"job_id"`
	// StatusCode is the upstream's or, if none replied, what a waiting caller would have got from the gateway.
	StatusCode int    `json:"status_code"`
	Message    string `json:"message"`
}

// request returns the job's callback, signed for now.
func (s *Service) request(ctx context.Context, r *jobstore.Record, now time.Time) (*outbound.Request, error) {
	url, err := s.Store.CallbackURL(r)
	req := &outbound.Request{Tenant: r.GetTenant(), Method: http.MethodPost, URL: url.URL, Deadline: now.Add(timeout)}
	if err == nil {
		req.Header, req.Body, err = s.content(ctx, r)
	}
	if errors.Is(err, jobstore.ErrUnreadable) {
		return nil, fmt.Errorf("%w: %w", errUnsendable, err)
	} else if err != nil {
		return nil, err
	}
	if url.Authorization != "" {
		add(req, "Authorization", url.Authorization)
	}
	describe(req, r.Job)
	return req, s.sign(req, r.Job, now)
}

// content returns the upstream's answer, or an account of the failure.
func (s *Service) content(ctx context.Context, r *jobstore.Record) (call.Header, []byte, error) {
	header := make(call.Header, 0, 10)
	if r.GetState() == events.Job_FAILED {
		body, err := json.Marshal(failure{
			Error:      "upstream_failed",
			JobID:      job.ID(r.Job).String(),
			StatusCode: job.FailedStatus(r.Job),
			Message:    r.GetMessage(),
		})
		return append(header, call.Field{Name: "Content-Type", Value: "application/json"}), body, err
	}
	reply, err := s.Store.Result(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range [...]string{"Content-Type", "Content-Encoding", "X-MirApi-Extract-Error"} {
		for _, value := range reply.Header[name] {
			header = append(header, call.Field{Name: name, Value: value})
		}
	}
	return header, reply.Body, nil
}

func add(req *outbound.Request, name, value string) {
	req.Header = append(req.Header, call.Field{Name: name, Value: value})
}

func describe(req *outbound.Request, j *events.Job) {
	add(req, "User-Agent", "mirapi") // firewalls in front of receivers often refuse a request without one
	add(req, "X-MirApi-Job-Id", job.ID(j).String())
	add(req, "X-MirApi-Job-State", events.Label(j.GetState()))
	if j.GetStatus() != 0 {
		add(req, "X-MirApi-Upstream-Status", strconv.Itoa(int(j.GetStatus())))
	}
	if j.GetRescue() != events.Rescue_NO_RESCUE {
		add(req, "X-Rescued", events.Label(j.GetRescue()))
	}
	if hosts := job.Progress(j).MaybeApplied(); len(hosts) > 0 {
		add(req, "X-MirApi-Maybe-Applied", strings.Join(hosts, ", "))
	}
}

// propagate adds the context's span: the callback's own or, with tracing off, still the caller's.
func propagate(ctx context.Context, req *outbound.Request) {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	for name, value := range carrier {
		add(req, name, value)
	}
}

// sign adds the Standard Webhooks headers, with a signature for each secret that the tenant has in force.
func (s *Service) sign(req *outbound.Request, j *events.Job, now time.Time) error {
	tenant, found := s.Tenants.Tenant(j.GetTenant())
	if !found {
		return fmt.Errorf("%w: its tenant is not known", errUnsendable)
	}
	// The id has no dot, which separates the parts of what is signed.
	id := job.ID(j).String() + "_" + strconv.Itoa(int(j.GetRun()))
	var signatures []string
	for _, secret := range tenant.WebhookSecrets(now) {
		webhook, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return fmt.Errorf("%w: its tenant's webhook secret is not valid", errUnsendable)
		}
		signature, err := webhook.Sign(id, now, req.Body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	add(req, standardwebhooks.HeaderWebhookID, id)
	add(req, standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	add(req, standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}
