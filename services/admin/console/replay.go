package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"mirapi/internal/refusal"
	"mirapi/services/admin/filter"
	"mirapi/services/admin/operate"
	"mirapi/services/admin/replay"
)

const (
	groupsShown       = 100
	endedReplaysShown = 5
)

type failedView struct {
	Groups []failedGroup
	// MoreGroups is the number of smaller groups that are not shown.
	MoreGroups int
	Backlog    operate.Backlog
	Replays    []replay.Status
}

type failedGroup struct {
	operate.JobGroup
	// Filter is the query that picks the group, and Address the list of its jobs.
	Filter, Address string
}

func (c *Console) failed(r *http.Request) (page, error) {
	groups, groupsErr := c.ops.JobGroups(r.Context(), filter.Filter{State: "failed"})
	backlog, backlogErr := c.ops.Backlog(r.Context())
	replays, replaysErr := c.ops.Replays(r.Context())

	view := failedView{MoreGroups: max(len(groups)-groupsShown, 0), Backlog: backlog}
	for _, g := range groups[:len(groups)-view.MoreGroups] {
		query := filter.Filter{State: "failed", Tenant: g.Tenant, Host: g.Host, Reason: g.Reason, Cause: g.Cause, Status: g.Status}.Query().Encode()
		view.Groups = append(view.Groups, failedGroup{g, query, root + "jobs?" + query})
	}
	for i, status := range replays {
		if i < endedReplaysShown || status.State == replay.Running {
			view.Replays = append(view.Replays, status)
		}
	}
	return page{template: "failed", Section: "Failed jobs", Title: "Failed jobs", Data: view}, errors.Join(groupsErr, backlogErr, replaysErr)
}

// specsOf reads a selection, which is either ids or groups, and its options. Each group is a replay of its own.
func specsOf(r *http.Request) ([]replay.Spec, error) {
	var selections []filter.Selection
	if ids := r.Form["id"]; len(ids) > 0 {
		selections = append(selections, filter.Selection{IDs: ids, Filter: filter.Filter{Callback: r.FormValue("callback")}})
	}
	var groups []url.Values
	for _, group := range r.Form["group"] {
		// A filter that lost a part would pick more jobs than were meant.
		query, err := url.ParseQuery(group)
		f, filterErr := filterOf(query)
		if err != nil || filterErr != nil || len(f.Query()) != len(query) {
			return nil, refusal.Invalid("the selection is damaged; make it again under Failed jobs")
		}
		// A group without a status also selects those with one. Its jobs must be counted and replayed once.
		if slices.ContainsFunc(groups, func(earlier url.Values) bool { return includesFilter(earlier, query) }) {
			continue
		}
		selections = slices.DeleteFunc(selections, func(s filter.Selection) bool { return s.IDs == nil && includesFilter(query, s.Filter.Query()) })
		groups, selections = append(groups, query), append(selections, filter.Selection{Filter: f})
	}
	if len(selections) == 0 {
		return nil, refusal.Invalid("Nothing is selected. Go back, and tick the jobs to replay.")
	}
	var specs []replay.Spec
	for _, selection := range selections {
		specs = append(specs, replay.Spec{
			Selection: selection, Rate: r.PostFormValue("rate"), IdentityKey: r.PostFormValue("identity_key"),
			IncludeMaybeApplied: r.PostForm.Has("include_maybe_applied"), NewKey: r.PostForm.Has("new_key"),
		})
	}
	return specs, nil
}

// includesFilter reports whether narrow has every condition of broad, so that broad selects all its jobs.
func includesFilter(broad, narrow url.Values) bool {
	for name, values := range broad {
		if !slices.Equal(values, narrow[name]) {
			return false
		}
	}
	return true
}

type previewView struct {
	// Preview sums those of the Specs.
	replay.Preview
	Specs []replay.Spec
}

func (c *Console) previewReplay(r *http.Request) (page, error) {
	specs, err := specsOf(r)
	if err != nil {
		return page{}, err
	}
	view := previewView{Specs: specs}
	p := page{template: "replay", Section: "Failed jobs", Title: "Replay", Data: &view}
	for _, spec := range specs {
		preview, err := c.ops.PreviewReplay(r.Context(), spec)
		if err != nil {
			return p, err
		}
		view.Add(preview)
	}
	return p, nil
}

// startReplay previews first, so that a fault in one group starts none.
func (c *Console) startReplay(r *http.Request) (page, error) {
	p, err := c.previewReplay(r)
	if err != nil {
		return p, err
	}
	specs, _ := specsOf(r) // the preview has read them
	if err := c.ops.StartReplays(r.Context(), specs); err != nil {
		return p, err
	}
	return seeOther(root + "failed#replays"), nil
}

func (c *Console) cancelReplay(r *http.Request) (page, error) {
	if _, err := c.ops.CancelReplay(r.Context(), r.PathValue("id")); err != nil {
		return page{}, err
	}
	return seeOther(root + "failed#replays"), nil
}
