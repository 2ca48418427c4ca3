package harness

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func serve(t *testing.T, handler http.HandlerFunc) (*Session, Contender) {
	s := &Session{}
	t.Cleanup(func() { assert.NoError(t, s.close()) })
	return s, Contender{Name: "server", Address: strings.TrimPrefix(s.Serve(handler).URL, "http://")}
}

func TestGeneratorsNeverRepeatABody(t *testing.T) {
	t.Parallel()
	rig.Need(t, "wrk")
	var bodies sync.Map
	s, server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, repeated := bodies.LoadOrStore(string(body), true); repeated || len(body) != 1024 {
			w.WriteHeader(http.StatusConflict)
		}
	})
	load := SmallPost()
	load.Connections = 2
	for range 2 {
		require.NoError(t, server.Check(load))
		_, err := s.Wrk(server, load, time.Second)
		require.NoError(t, err)
		_, err = server.Pace(load, 100, time.Second/10, NewIDs())
		require.NoError(t, err)
		_, err = server.flood(load, time.Second/10)
		require.NoError(t, err)
	}
}

func TestAWrongReplyFailsTheRun(t *testing.T) {
	t.Parallel()
	_, server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusFound) })
	require.ErrorContains(t, server.Check(Load{}), "status 302")
	require.ErrorContains(t, server.Check(Load{Status: http.StatusFound, ReplyHeader: "X-Rescued: cache"}), "lacks X-Rescued")
	_, err := server.Pace(Load{Connections: 1}, 100, time.Second, NewIDs())
	require.ErrorContains(t, err, "status 302")

	_, _, err = parseWrk("\nresult 100 1000000 1 0 5 9\n", http.StatusOK)
	require.ErrorContains(t, err, "1 with the wrong status")
	_, _, err = parseWrk("\nresult 100 1000000 98 0 5 9\n", http.StatusServiceUnavailable)
	require.ErrorContains(t, err, "2 with the wrong status")
	_, _, err = parseWrk("\nresult 100 1000000 0 3 5 9\n", http.StatusOK)
	require.ErrorContains(t, err, "3 socket errors")
}

func TestRoundsTakeTurns(t *testing.T) {
	t.Parallel()
	turn := 0
	samples, err := Rounds(&Session{Rounds: 3}, []string{"a", "b"}, func(string) (int, error) {
		turn++
		return turn, nil
	})
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1, 4, 5}, {2, 3, 6}}, samples)
	assert.Equal(t, 4, Percentile(samples[0], 50))
	assert.Equal(t, 5, Percentile(samples[0], 99))
}
