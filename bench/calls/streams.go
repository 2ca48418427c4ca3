package calls

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"mirapi/bench/harness"
)

const (
	wantedStreams = 10_000
	// eventInterval gives 5,000 events a second, which leaves both cores time to spare.
	eventInterval = 2 * time.Second
)

type streamFigures struct {
	bytesEach float64
	p50, p99  time.Duration
}

// eventStreams holds many streams open through each gateway. Every round has a new process, since memory once
// taken is not given back at once.
func eventStreams(s *harness.Session) error {
	files, err := harness.OpenFileLimit()
	if err != nil {
		return err
	}
	const spareFiles = 1600                                  // mirapi keeps 1,536 for storage and for other tenants
	streams := min(wantedStreams, (int(files)-spareFiles)/2) // a stream takes two sockets in the gateway, and two here

	gateways := append([]harness.Peer{{Name: "mirapi"}}, harness.GoPeers...)
	samples, err := harness.Rounds(s, gateways, func(gateway harness.Peer) (figures streamFigures, err error) {
		err = s.Within(func(s *harness.Session) error {
			source := &eventSource{epoch: time.Now()}
			origin := s.Serve(source)
			var started []harness.Contender
			if gateway.Name == "mirapi" {
				started, err = startField(s, origin)
			} else {
				started, err = s.StartPeers(origin, gateway)
			}
			if err == nil {
				figures, err = measureStreams(started[0], source, streams, max(s.Duration, eventInterval))
			}
			return err
		})
		if err != nil {
			err = fmt.Errorf("%s: %w", gateway.Name, err)
		}
		return figures, err
	})
	if err != nil {
		return err
	}

	table := harness.Table{
		Title:  harness.Count(float64(streams)) + " open event streams, each with an event every " + eventInterval.String(),
		Header: []string{"Gateway", "Memory each", "Delay p50", "Delay p99", "mirapi's memory to this", "mirapi's p50 to this"},
	}
	var ours streamFigures
	for i, gateway := range gateways {
		f := streamFigures{
			bytesEach: harness.Median(samples[i], func(f streamFigures) float64 { return f.bytesEach }),
			p50:       harness.Median(samples[i], func(f streamFigures) time.Duration { return f.p50 }),
			p99:       harness.Median(samples[i], func(f streamFigures) time.Duration { return f.p99 }),
		}
		if i == 0 {
			ours = f
		}
		table.Add(gateway.Name, fmt.Sprintf("%.1f KB", f.bytesEach/1000), harness.Micros(f.p50), harness.Micros(f.p99),
			harness.Ratio(ours.bytesEach, f.bytesEach), harness.Ratio(ours.p50, f.p50))
	}
	table.Print()
	return nil
}

// eventSource answers /events with a stream whose events tell when they were sent.
type eventSource struct{ epoch time.Time }

func (e *eventSource) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/events" {
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	// The first wait is random, to spread the streams' events evenly.
	for wait := rand.N(eventInterval); ; wait = eventInterval {
		fmt.Fprintf(w, "data: %d\n\n", time.Since(e.epoch))
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-time.After(wait):
		case <-r.Context().Done():
			return
		}
	}
}

// listener reads streams, and keeps their events' delays while it is recording.
type listener struct {
	source    *eventSource
	recording atomic.Bool
	ended     atomic.Int64

	mu     sync.Mutex
	delays []time.Duration
}

func (l *listener) listen(reply *http.Response) {
	defer l.ended.Add(1)
	defer reply.Body.Close()
	lines := bufio.NewScanner(reply.Body)
	for lines.Scan() {
		if sent, err := strconv.ParseInt(strings.TrimPrefix(lines.Text(), "data: "), 10, 64); err == nil && l.recording.Load() {
			l.mu.Lock()
			l.delays = append(l.delays, time.Since(l.source.epoch)-time.Duration(sent))
			l.mu.Unlock()
		}
	}
}

func measureStreams(c harness.Contender, source *eventSource, streams int, duration time.Duration) (streamFigures, error) {
	before, err := harness.UsageOf(c.Processes...)
	if err != nil {
		return streamFigures{}, err
	}
	l := &listener{source: source}
	id := harness.NewIDs()
	var opening errgroup.Group
	opening.SetLimit(64)
	for n := range streams {
		conn, err := c.Dial(harness.Load{Path: "/events?stream=" + harness.Unique})
		if err != nil {
			return streamFigures{}, err
		}
		defer conn.Close()
		opening.Go(func() error {
			reply, err := conn.Send(id(n)) //nolint:bodyclose // listen closes it
			if err == nil {
				go l.listen(reply)
			}
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return streamFigures{}, err
	}

	time.Sleep(time.Second / 2) // lets the backlog from opening drain
	l.recording.Store(true)
	time.Sleep(duration)
	after, err := harness.UsageOf(c.Processes...)
	l.recording.Store(false)

	l.mu.Lock()
	defer l.mu.Unlock()
	if due := streams * int(duration/eventInterval); l.ended.Load() > 0 || len(l.delays) < due*9/10 {
		return streamFigures{}, fmt.Errorf("%d streams ended early, and %d of %d events came", l.ended.Load(), len(l.delays), due)
	}
	return streamFigures{
		bytesEach: (after.Resident - before.Resident) / float64(streams),
		p50:       harness.Percentile(l.delays, 50),
		p99:       harness.Percentile(l.delays, 99),
	}, err
}
