package ingress

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/problem"
)

const jobsPath = ownPrefix + "jobs/"

// mountJobs adds the tenant's job endpoints.
func (s *Service) mountJobs(e *echo.Echo) {
	e.GET(jobsPath+":id", s.jobHandler(showJob))
	e.DELETE(jobsPath+":id", s.jobHandler(s.cancelJob))
	e.GET(jobsPath+":id/result", s.jobHandler(s.jobResult))
}

// jobWork makes a reply of a job.
type jobWork func(context.Context, *request, *jobstore.Record) (*call.Result, error)

func (s *Service) jobHandler(work jobWork) echo.HandlerFunc {
	return func(c echo.Context) error {
		s.handle(c.Response().Writer, c.Request(), func(r *request) error { return s.serveJob(r, c.Param("id"), work) })
		return nil
	}
}

// serveJob finds the job that the path names, and sends what work makes of it. Another tenant's job does not exist.
func (s *Service) serveJob(r *request, named string, work jobWork) error {
	ctx, cancel := context.WithTimeout(r.ctx, storeTimeout)
	defer cancel()
	id, err := events.ParseID(named)
	if err != nil {
		return jobProblem(jobstore.ErrNotFound, "")
	}
	record, err := s.Jobs.Get(ctx, id)
	if err == nil && record.GetTenant() != r.call.Tenant {
		err = jobstore.ErrNotFound
	}
	var result *call.Result
	if err == nil {
		result, err = work(ctx, r, record)
	}
	if err != nil {
		return jobProblem(err, id.String())
	}
	r.finished().Outcome = events.Outcome_ANSWERED
	s.send(r, result)
	return nil
}

func showJob(_ context.Context, _ *request, record *jobstore.Record) (*call.Result, error) {
	body, err := json.Marshal(job.ViewOf(record.Job))
	header := http.Header{"Content-Type": {"application/json"}, "Cache-Control": {"no-store"}}
	return &call.Result{Reply: &call.Reply{Status: http.StatusOK, Header: header, Body: append(body, '\n')}}, err
}

func (s *Service) cancelJob(ctx context.Context, r *request, record *jobstore.Record) (*call.Result, error) {
	cancelled, err := s.Jobs.Cancel(ctx, job.ID(record.Job))
	if err != nil {
		return nil, err
	}
	return showJob(ctx, r, cancelled)
}

// jobResult gives the upstream's reply as a waiting caller would have got it.
func (s *Service) jobResult(ctx context.Context, r *request, record *jobstore.Record) (*call.Result, error) {
	if !job.Ended(record.Job) {
		return nil, problem.New(problem.JobNotFinished, "The job is still %s.", events.Label(record.GetState())).After(time.Second)
	}
	result, err := s.loadJobResult(ctx, r, record)
	if err != nil {
		return nil, err
	}
	r.out.Header()["X-MirApi-Job-Id"] = []string{job.ID(record.Job).String()}
	r.out.Header()["X-MirApi-Job-State"] = []string{events.Label(record.GetState())}
	return result, nil
}

func (s *Service) loadJobResult(ctx context.Context, r *request, record *jobstore.Record) (*call.Result, error) {
	if r.hold.Grow(record.GetResult().GetBodyBytes()) != nil {
		return nil, problem.New(problem.Overloaded, "The memory for bodies (--max-buffered) is in use. Try again.").After(time.Second)
	}
	reply, err := s.Jobs.Result(ctx, record)
	if err != nil {
		return nil, err
	}
	delete(reply.Header, "Content-Length") // that of a HEAD is not this body's
	return &call.Result{Reply: reply, Rescue: record.GetRescue(), Progress: job.Progress(record.Job)}, nil
}
