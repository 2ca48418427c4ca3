package executor

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/state"
)

// keepOrRescue keeps a complete 2xx answer, or replaces a failure with a kept one that is young enough.
func (r *run) keepOrRescue(ctx context.Context, result *call.Result) {
	if result.Answered {
		if reply := result.Reply; reply.Status < http.StatusMultipleChoices && reply.Rest == nil {
			kept := reply.Detached()
			kept.Header = reply.Header.Clone()
			kept.Header.Del("Set-Cookie")
			r.Cache.Put(context.WithoutCancel(ctx), r.call.CacheKey, &state.Cached{Reply: kept, At: time.Now()})
		}
		return
	}
	// A refusal by the gateway is the request's fault, and a transient status is the upstream's answer so far.
	switch result.Cause {
	case events.Cause_NOT_SENDABLE, events.Cause_RESEND_DENIED, events.Cause_TRANSIENT, events.Cause_IN_PROGRESS:
		return
	}
	if result.Abandoned {
		return
	}
	entry := r.Cache.Get(ctx, r.call.CacheKey)
	if entry == nil || time.Since(entry.At) > r.call.CacheAge {
		return
	}
	result.Close()
	reply := entry.Reply.Detached()
	reply.Header = make(http.Header, len(entry.Reply.Header)+1)
	maps.Copy(reply.Header, entry.Reply.Header)
	reply.Header.Set("Age", strconv.Itoa(max(0, int(time.Since(entry.At).Seconds()))))
	result.Reply, result.Problem, result.Rescue = reply, nil, events.Rescue_CACHE
}
