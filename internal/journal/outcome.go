package journal

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"mirapi/events"
)

// maxRuns keeps a message well under NATS's max_payload of 1 MiB: names are at most a few hundred bytes.
const maxRuns = 1000

// hostOutcomes joins consecutive like attempts at a host into runs, keeping each host's order.
type hostOutcomes struct {
	runs   []*events.HostRun
	latest map[[2]string]*events.HostRun
}

func (h *hostOutcomes) add(tenant, host string, epoch uint64, failed bool) {
	run := h.latest[[2]string{tenant, host}]
	if run == nil || run.GetEpoch() != epoch || run.GetFailed() != failed {
		if h.latest == nil {
			h.latest = map[[2]string]*events.HostRun{}
		}
		run = &events.HostRun{Tenant: strings.Clone(tenant), Host: strings.Clone(host), Epoch: epoch, Failed: failed}
		h.latest[[2]string{run.GetTenant(), run.GetHost()}] = run
		h.runs = append(h.runs, run)
	}
	run.Count++
}

func (h *hostOutcomes) take() []*events.HostRun {
	runs := h.runs
	*h = hostOutcomes{}
	return runs
}

func encodeOutcomes(runs []*events.HostRun) []message {
	var messages []message
	for chunk := range slices.Chunk(runs, maxRuns) {
		if data, err := proto.Marshal(&events.HostOutcomes{Runs: chunk}); err == nil {
			messages = append(messages, message{subject: events.HostOutcomesSubject, data: data})
		}
	}
	return messages
}
