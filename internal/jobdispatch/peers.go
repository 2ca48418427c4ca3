package jobdispatch

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"mirapi/events"
)

const (
	beatInterval = 500 * time.Millisecond
	// A peer is gone after this many beats without one of its own: four seconds.
	goneAfter = 8
	// forgetAfter only bounds the list. A peer that is asked about again is given its four seconds again.
	forgetAfter = 1000
	// partitions is the number of parts into which jobs fall, by a random byte of their ids.
	partitions = 256
)

// stage is what a heartbeat says of its sender.
type stage byte

const (
	// working peers share the partitions. A draining one has none, but is still finishing what it began.
	working stage = iota
	draining
	gone
)

// peers is the processes of one role, as this one hears them.
//
// They agree on who owns a partition without asking each other: the working peer whose id ranks highest for it.
// While they disagree, two may try for one job, and the store lets one of them have it. Time is counted in this
// process's own heartbeats, as they come back through NATS. So one that is paused or cut off declares nobody gone.
type peers struct {
	conn    *nats.Conn
	subject string
	self    uint64
	// owned is nil until this process has heard itself.
	owned atomic.Pointer[[partitions]bool]
	// changed signals that owned has.
	changed chan struct{}

	mu    sync.Mutex
	stage stage
	beats int
	known map[uint64]peer
}

type peer struct {
	stage stage
	// heard is this process's count of beats when it last heard the peer.
	heard int
}

func newPeers(conn *nats.Conn, role Role) *peers {
	return &peers{
		conn:    conn,
		subject: "mirapi.workers." + string(role),
		self:    rand.Uint64() | 1, // 0 stands for no worker
		changed: make(chan struct{}, 1),
		known:   map[uint64]peer{},
	}
}

// join beats until the returned function is called, which says goodbye.
func (p *peers) join() (leave func(), err error) {
	sub, err := p.conn.Subscribe(p.subject, p.hear)
	if err != nil {
		return nil, err
	}
	left := make(chan struct{})
	go func() {
		for tick := time.Tick(beatInterval); ; {
			p.announce(working)
			select {
			case <-tick:
			case <-left:
				return
			}
		}
	}()
	return func() {
		close(left)
		_ = sub.Unsubscribe() // fails only on a closed connection
		p.announce(gone)
		_ = p.conn.FlushTimeout(time.Second) // unheard, the goodbye is only four seconds late
	}, nil
}

// announce sends a heartbeat with that stage, or with a later one that has been reached.
func (p *peers) announce(reached stage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage = max(p.stage, reached)
	// Heartbeats that were buffered while NATS was away would come back in a burst, and age every peer at once.
	if p.conn.IsConnected() {
		_ = p.conn.Publish(p.subject, binary.BigEndian.AppendUint64([]byte{byte(p.stage)}, p.self)) // another follows
	}
}

func (p *peers) hear(msg *nats.Msg) {
	if len(msg.Data) != 9 {
		return
	}
	id := binary.BigEndian.Uint64(msg.Data[1:])
	p.mu.Lock()
	defer p.mu.Unlock()
	if id == p.self {
		p.beats++
	}
	p.known[id] = peer{stage: stage(msg.Data[0]), heard: p.beats}
	p.divide()
}

// divide works out which partitions are this process's.
func (p *peers) divide() {
	if p.beats == 0 {
		return
	}
	var owned [partitions]bool
	var best [partitions]uint64
	for id, peer := range p.known {
		if p.beats-peer.heard > forgetAfter {
			delete(p.known, id)
		}
		if peer.stage != working || p.beats-peer.heard > goneAfter {
			continue
		}
		ranks := rand.NewPCG(id, 0)
		for partition := range owned {
			if rank := ranks.Uint64(); rank >= best[partition] {
				best[partition], owned[partition] = rank, id == p.self
			}
		}
	}
	if before := p.owned.Swap(&owned); before == nil || *before != owned {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

func (p *peers) owns(job events.ID) bool {
	owned := p.owned.Load()
	return owned != nil && owned[job[len(job)-1]]
}

// isGone reports whether a worker has left or fallen silent. One that was never heard is given time from now.
func (p *peers) isGone(worker uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, found := p.known[worker]
	if !found {
		known = peer{stage: draining, heard: p.beats}
		p.known[worker] = known
	}
	return known.stage == gone || p.beats-known.heard > goneAfter
}
