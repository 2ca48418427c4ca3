package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/refusal"
	"mirapi/services/admin/filter"
	"mirapi/services/admin/operate"
)

var traceOrParent = regexp.MustCompile(`^(00-)?[[:xdigit:]]{32}(-[[:xdigit:]]{16}-[[:xdigit:]]{2})?$`)

// find tells a request id, a trace id and an idempotency key apart by their looks.
func find(r *http.Request) (page, error) {
	text := strings.TrimSpace(r.FormValue("q"))
	if traceOrParent.MatchString(text) {
		return seeOther(root + "requests?trace=" + text), nil
	}
	if id, err := events.ParseID(text); err == nil {
		return seeOther(root + "requests/" + id.String()), nil
	}
	return seeOther(root + "requests?key=" + url.QueryEscape(text)), nil
}

func (c *Console) requests(r *http.Request) (page, error) {
	found, err := listPage(r, c.ops.Tenants(), c.ops.Requests)
	return page{template: "requests", Section: "Requests", Title: "Requests", Data: found}, err
}

type jobsView struct {
	listing[job.View]
	Figures    jobstore.Figures
	Replayable bool
}

func (c *Console) jobs(r *http.Request) (page, error) {
	found, err := listPage(r, c.ops.Tenants(), c.ops.Jobs)
	replayable := slices.ContainsFunc(found.Items, func(j job.View) bool { return j.State == "failed" })
	return page{template: "jobs", Section: "Jobs", Title: "Jobs", Data: jobsView{found, c.jobFigures(), replayable}}, err
}

// requestView is a request, and the job that it may have become.
type requestView struct {
	operate.Timeline
	Job        *job.View
	State      string
	Arrived    time.Time
	Waterfalls []waterfall
	// Unsettled is set while there may be more to come.
	Unsettled bool
}

// request needs only one of the journal and the job store to know the id: either may forget it first.
func (c *Console) request(r *http.Request) (page, error) {
	id, err := filter.ParseID(r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	timeline, timelineErr := c.ops.Timeline(r.Context(), id.String())
	view := requestView{
		Timeline: timeline, State: cmp.Or(timeline.Outcome, "running"), Arrived: id.Time(),
		Waterfalls: waterfalls(timeline.Steps), Unsettled: timeline.Outcome == "",
	}
	p := page{template: "request", Section: "Requests", Title: "Request " + id.String(), Data: &view}
	stored, jobErr := c.ops.Job(r.Context(), id.String())
	switch {
	case jobErr == nil:
		view.setJob(&stored)
		p.Section, p.Title = "Jobs", "Job "+id.String()
	case timelineErr != nil:
		return page{}, cmp.Or(unlessNotFound(jobErr), timelineErr)
	}
	return p, cmp.Or(unlessNotFound(timelineErr), unlessNotFound(jobErr))
}

func (v *requestView) setJob(j *job.View) {
	v.Job, v.State = j, j.State
	v.ID, v.Tenant, v.Method, v.Host, v.Route = j.ID, j.Tenant, j.Method, j.Host, j.Route
	// The journal is up to a second behind the job.
	v.Unsettled = j.EndedAt.IsZero() || time.Since(j.EndedAt) < 3*time.Second || j.Callback != nil && j.Callback.State == "pending"
}

func unlessNotFound(err error) error {
	if refused, is := errors.AsType[*refusal.Error](err); is && refused.Status == http.StatusNotFound {
		return nil
	}
	return err
}

func (c *Console) cancelJob(r *http.Request) (page, error) {
	id := r.PathValue("id")
	if _, err := c.ops.CancelJobs(r.Context(), operate.Bulk{IDs: []string{id}}); err != nil {
		return page{}, err
	}
	return seeOther(root + "requests/" + url.PathEscape(id)), nil
}
