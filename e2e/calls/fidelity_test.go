package calls_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestTheUpstreamsRequestLine(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	for _, row := range []struct{ target, inbound, want string }{
		{"/q/%2F/a%2Fb", "/", "/q/%2F/a%2Fb"},
		{"/s?z=1;y=2&a=%7e&a=b+c", "/", "/s?z=1;y=2&a=%7e&a=b+c"},
		{"//a/../b/./{c}|%7e", "/", "//a/../b/./{c}|%7e"},
		{"/empty?", "/", "/empty?"},
		{"", "/", "/"},
		{"", "/v1/charges", "/v1/charges"},
		{"", "/q/%2f//a/../{b}|?z=1;y=%zz&&", "/q/%2f//a/../{b}|?z=1;y=%zz&&"},
		{"", "/v1/proxy", "/"},
		{"", "/v1/webhook?a=1", "/?a=1"},
		{"", "/v1/proxy/more", "/v1/proxy/more"},
		{"/openai/*", "/v1/chat?a=1", "/openai/v1/chat?a=1"},
		{"/openai/*", "/v1/proxy", "/openai/"},
		{"/fixed", "/ignored", "/fixed"},
		{"/fixed?a=1", "/ignored?b=2&a=3", "/fixed?a=1&b=2&a=3"},
		{"/fixed", "/?timeout=5&target=x", "/fixed?timeout=5&target=x"},
	} {
		first, second := rig.NewUpstream(t, busy), rig.NewUpstream(t)
		c.Do(t, rig.Request{Target: first.URL + row.target, Path: row.inbound, Header: []string{failoverTo(second) + row.target}}).Expect(t, 200)
		assert.Equal(t, row.want, first.Only(t).URI, "%+v", row)
		assert.Equal(t, row.want, second.Only(t).URI, "the failover of %+v", row)
	}
}

func TestTheGatewaysOwnPathsAreNotForwarded(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)

	c.Do(t, rig.Request{Target: upstream.URL, Path: "/_mirapi/anything"}).ExpectProblem(t, 404, "not_found")
	c.Do(t, rig.Request{Target: upstream.URL, Path: "/healthz"}).Expect(t, 200)

	assert.Equal(t, "/healthz", upstream.Only(t).URI)
}

func TestEveryMethodGoesThroughWithItsBody(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	for method := range strings.FieldsSeq("GET POST PUT PATCH DELETE OPTIONS PROPFIND QUERY PURGE") {
		upstream := rig.NewUpstream(t, rig.Echo)
		assert.Equal(t, "\x00\xff\r\n", c.Do(t, rig.Request{Method: method, Target: upstream.URL, Body: "\x00\xff\r\n"}).Body)
		assert.Equal(t, method, upstream.Only(t).Method)
	}
}

func TestRequestHeadersArriveAsSent(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)

	c.Get(t, upstream.URL, "X-List: b", "X-List: a", "X-Empty:", "X-Text: caf\xe9  \"x\"", "Cookie: a=1", "Cookie: b=2",
		"Authorization: Basic eDp5", "User-Agent: shop/1", "Accept-Encoding: br", "X-Forwarded-For: shop")

	assert.Equal(t, http.Header{
		"X-List": {"b", "a"}, "X-Empty": {""}, "X-Text": {"caf\xe9  \"x\""}, "Cookie": {"a=1", "b=2"},
		"Authorization": {"Basic eDp5"}, "User-Agent": {"shop/1"}, "Accept-Encoding": {"br"}, "X-Forwarded-For": {"shop"},
	}, upstream.Only(t).Header)
}

func TestACompressedReplyIsNotDecoded(t *testing.T) {
	t.Parallel()
	packed := rig.Gzip(t, "hello")
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(200, packed, "Content-Encoding: gzip"))

	reply := c.Get(t, upstream.URL)

	assert.Empty(t, upstream.Only(t).Header)
	assert.Equal(t, packed, reply.Body)
	assert.Equal(t, "gzip", reply.Header.Get("Content-Encoding"))
	assert.Equal(t, strconv.Itoa(len(packed)), reply.Header.Get("Content-Length"))
}

func TestNoContentTypeIsGuessed(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(200, "<b>x</b>"), rig.Chunk("<b>x</b>"))
	for range 2 {
		reply := c.Get(t, upstream.URL)
		assert.Equal(t, "<b>x</b>", reply.Body)
		assert.NotContains(t, reply.Header, "Content-Type")
	}
}

func TestCookiesKeepTheirLinesAndOrder(t *testing.T) {
	t.Parallel()
	cookies := []string{"z=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "a=2"}
	c := rig.NewTenant(t)
	upstream := rig.NewUpstream(t, rig.Respond(200, "ok", "Set-Cookie: "+cookies[0], "Set-Cookie: "+cookies[1]))

	first, replay := c.Post(t, upstream.URL, "n=1", keyed), c.Post(t, upstream.URL, "n=1", keyed)

	assert.Equal(t, cookies, first.Header["Set-Cookie"])
	assert.True(t, replay.Replayed())
	assert.Equal(t, cookies, replay.Header["Set-Cookie"])
}

// keepOpen answers each request of a connection with text, and never closes it.
func keepOpen(text string) func(net.Conn) {
	return func(conn net.Conn) {
		for reader := bufio.NewReader(conn); ; {
			if _, err := http.ReadRequest(reader); err != nil {
				return
			}
			_, _ = io.WriteString(conn, text) // the next read fails too
		}
	}
}

func TestRepliesWithoutABodyEndAtOnce(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	sized := rig.NewRawUpstream(t, keepOpen(rig.Head("HTTP/1.1 200 OK", "Content-Length: 1234")))
	for _, header := range [][]string{nil, {retries(1)}, {keyed}, {keyed}} {
		reply := c.Do(t, rig.Request{Method: "HEAD", Target: sized, Header: header}).Expect(t, 200)
		assert.Equal(t, "1234", reply.Header.Get("Content-Length"), "with %q", header)
	}
	c.Get(t, rig.NewRawUpstream(t, keepOpen(rig.Head("HTTP/1.1 204 No Content"))), retries(1)).Expect(t, 204)
	c.Get(t, rig.NewRawUpstream(t, keepOpen(rig.Head("HTTP/1.1 304 Not Modified", "Content-Length: 1234")))).Expect(t, 304)
}

func TestInterimRepliesAreNotTheAnswer(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	upstream := rig.NewUpstream(t, rig.Raw(
		rig.Head("HTTP/1.1 100 Continue")+rig.Head("HTTP/1.1 103 Early Hints", "Link: </a>")+rig.Head("HTTP/1.1 201 Created", "Content-Length: 2")+"ok"))

	assert.Equal(t, "ok", c.Get(t, upstream.URL).Expect(t, 201).Body)
}

func TestUploadsMayBeChunkedOrWaitToContinue(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Echo)
	socket := c.Gateway.Dial(t)

	socket.Send(t, c.Head("POST", upstream.URL, "Transfer-Encoding: chunked")+"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")
	assert.Equal(t, "abc", socket.Reply(t).Body)

	socket.Send(t, c.Head("POST", upstream.URL, "Content-Length: 3", "Expect: 100-continue")).Reply(t).Expect(t, 100)
	assert.Equal(t, "def", socket.Send(t, "def").Reply(t).Body)
}

func TestManualRedirectIsRelayed(t *testing.T) {
	t.Parallel()
	c, elsewhere := rig.NewTenant(t), rig.NewUpstream(t)
	upstream := rig.NewUpstream(t, rig.Respond(307, "", "Location: "+elsewhere.URL))

	reply := c.Post(t, upstream.URL, "n=1", "X-Api-Key: hunter2", retries(2), "X-Proxy-Redirect: Manual")

	assert.Equal(t, elsewhere.URL, reply.Expect(t, 307).Header.Get("Location"))
	assert.Equal(t, 1, upstream.Count())
	assert.Zero(t, elsewhere.Count())
}

// numbered returns text in which no part repeats, so that a lost or misplaced piece shows.
func numbered(size int) string {
	var text strings.Builder
	for n := 0; text.Len() < size; n++ {
		text.WriteString("line " + strconv.Itoa(n) + strings.Repeat(".", 200) + "\n")
	}
	return text.String()[:size]
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	t.Parallel()
	c, upstream, body := rig.NewTenant(t), rig.NewUpstream(t, rig.Echo), numbered(3*mib/2)

	first, replay := c.Post(t, upstream.URL, body, keyed), c.Post(t, upstream.URL, body, keyed)

	require.True(t, first.Expect(t, 200).Body == body, "the reply differs")
	require.True(t, replay.Expect(t, 200).Body == body, "the replayed reply differs")
	assert.Equal(t, 1, upstream.Count())
}

func TestUpgradeAndConnectAreNotImplemented(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)

	upgrade := c.Get(t, upstream.URL, "Connection: Upgrade", "Upgrade: websocket")
	connect := c.Gateway.Dial(t).Send(t, rig.Head("CONNECT "+upstream.Host+" HTTP/1.1", "Host: "+upstream.Host, c.KeyHeader())).Reply(t)

	assert.Contains(t, upgrade.ExpectProblem(t, 501, "not_implemented"), "Upgrade")
	assert.Contains(t, connect.ExpectProblem(t, 501, "not_implemented"), "CONNECT")
	assert.Zero(t, upstream.Count())
}
