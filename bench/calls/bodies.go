package calls

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"mirapi/bench/harness"
)

var largeSizes = []struct {
	name               string
	bytes, connections int
}{{"100 KB", 100_000, 64}, {"10 MB", 10_000_000, 4}}

func largeBodies(s *harness.Session) error {
	field, err := startField(s, s.Serve(http.HandlerFunc(readAndReply)), harness.GoPeers...)
	if err != nil {
		return err
	}
	for _, size := range largeSizes {
		for _, text := range []text{prose, records} {
			title := fmt.Sprintf("%s POST of %s, %d connections", size.name, text.name, size.connections)
			if _, err := compare(s, title, harness.Load{Body: text.body(size.bytes), Connections: size.connections}, field); err != nil {
				return err
			}
		}
	}
	return nil
}

func largeReplies(s *harness.Session) error {
	reply := []byte(prose.body(10_000_000))
	origin := s.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Query().Get("bytes")) // none for the check that a peer is up
		w.Header().Set("Content-Length", strconv.Itoa(size))
		_, _ = w.Write(reply[:size])
	}))
	field, err := startField(s, origin, harness.GoPeers...)
	if err != nil {
		return err
	}
	for _, size := range largeSizes {
		load := harness.Load{Path: fmt.Sprintf("/?bytes=%d&reference=%s", size.bytes, harness.Unique), Connections: size.connections}
		if _, err := compare(s, fmt.Sprintf("GET of %s, %d connections", size.name, size.connections), load, field); err != nil {
			return err
		}
	}
	return nil
}

// readAndReply stands in for nginx, which would answer before a proxy had sent the whole body.
func readAndReply(w http.ResponseWriter, r *http.Request) {
	buffer := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buffer)
	var err error
	for err == nil {
		_, err = r.Body.Read(buffer[:])
	}
	if errors.Is(err, io.EOF) {
		_, _ = io.WriteString(w, harness.Reply)
	}
}

// A readBuffer is far larger than io.Discard's, whose many system calls would make this core the limit.
type readBuffer [256 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}
