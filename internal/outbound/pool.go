package outbound

import (
	"slices"
	"sync"
	"time"

	"mirapi/internal/socket"
)

const (
	// maxIdleSweeps makes 50 s at most: many load balancers drop a connection after 60 s without a word.
	maxIdleSweeps  = 9
	sweepInterval  = 5 * time.Second
	maxIdlePerHost = 512
	maxIdle        = 2048
)

// origin is where a connection leads.
type origin struct {
	host string
	tls  bool
}

// pool keeps idle connections, the most recently used last.
type pool struct {
	mu    sync.Mutex
	idle  map[origin][]*conn
	count int
}

// take returns an idle connection that has nothing to read, or nil. Anything there is the upstream's goodbye.
func (p *pool) take(to origin, lookout *socket.Lookout) *conn {
	for {
		c := p.pop(to)
		if c == nil || lookout.Peek(c.socket) == socket.Nothing {
			return c
		}
		c.close()
	}
}

func (p *pool) pop(to origin) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.idle[to]
	if len(conns) == 0 {
		return nil
	}
	last := len(conns) - 1
	c := conns[last]
	conns[last] = nil
	p.idle[to] = conns[:last]
	p.count--
	return c
}

func (p *pool) has(to origin) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle[to]) > 0
}

func (p *pool) put(c *conn) {
	c.idleSweeps = 0
	p.mu.Lock()
	defer p.mu.Unlock()
	conns := p.idle[c.origin]
	if len(conns) >= maxIdlePerHost {
		c.close()
		return
	}
	p.idle[c.origin] = append(conns, c)
	if p.count++; p.count > maxIdle {
		p.evictOne()
	}
}

// closeIdle closes one idle connection, and reports whether there was one.
func (p *pool) closeIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.count == 0 {
		return false
	}
	p.evictOne()
	return true
}

// evictOne closes the oldest connection of whichever host the map offers first, so that many hosts called once
// cannot keep a busy host from pooling.
func (p *pool) evictOne() {
	for to, conns := range p.idle {
		if len(conns) <= 1 {
			delete(p.idle, to)
		} else {
			p.idle[to] = conns[1:]
		}
		if len(conns) > 0 {
			conns[0].close()
			p.count--
			return
		}
	}
}

// sweep closes the connections that have been idle for more than so many sweeps, or that their upstream has closed.
func (p *pool) sweep(maxSweeps int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for to, conns := range p.idle {
		p.idle[to] = slices.DeleteFunc(conns, func(c *conn) bool {
			if c.idleSweeps++; c.idleSweeps <= maxSweeps && c.socket.Peek() == socket.Nothing {
				return false
			}
			c.close()
			p.count--
			return true
		})
		if len(p.idle[to]) == 0 {
			delete(p.idle, to)
		}
	}
}
