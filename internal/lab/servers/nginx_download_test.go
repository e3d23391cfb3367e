package servers

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"
)

const (
	fileSize = 1 << 20
	gzipOn   = "gzip on; gzip_types text/plain;"
)

// cutEarly ends a connection well inside the file, compressed or not.
var cutEarly = limitData(downstream, fileSize/5)

var longAgo = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// publishDated publishes /file with the given time of its last change.
func (n *nginx) publishDated(content []byte, modified time.Time) {
	n.t.Helper()
	must(n.t, os.Chtimes(n.publish("file", content), modified, modified))
}

func TestNginxDownloadResumes(t *testing.T) {
	file := noise(1, fileSize)
	tests := []struct {
		name       string
		directives string
		header     http.Header
		want       []byte
		first      int // the status of the first piece
		later      int // and of the others
	}{
		{name: "by ETag", want: file, first: 200, later: 206},
		{name: "by Last-Modified", directives: "etag off;", want: file, first: 200, later: 206},
		{name: "from the start, when ranges are off", directives: "max_ranges 0;", want: file, first: 200, later: 200},
		{name: "within a range", header: http.Header{"Range": {"bytes=1000-899999"}}, want: file[1000:900000], first: 206, later: 206},
		{name: "within a suffix", header: http.Header{"Range": {"bytes=-800000"}}, want: file[fileSize-800000:], first: 206, later: 206},
		{name: "with gzip declined", directives: gzipOn, header: http.Header{"Accept-Encoding": {"identity"}}, want: file, first: 200, later: 206},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, proto protocol) {
				n := startNginx(t, proto, tt.directives)
				n.publishDated(file, longAgo)
				c := newClient(t, poison(t, n.pool(), n.port.Addr(), cutEarly, 2))
				req := get.request(t, n.url+"/file", nil)
				if tt.header != nil {
					req.Header = tt.header
				}
				check(t, "body", digest(tt.want), digest(c.mustFetch(t, req)))
				check(t, "responses", []int{tt.first, tt.later, tt.later}, responses(c))
			})
		})
	}
}

// responses leaves out the attempts that met a connection as it was closing.
func responses(c *client) []int {
	return slices.DeleteFunc(c.statuses(), func(status int) bool { return status == noResponse })
}

func TestNginxDownloadOutlivesTheServer(t *testing.T) {
	file := bytes.Repeat(noise(1, fileSize+1), 24) // more than sockets and windows hold
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		n := startNginx(t, proto, "")
		n.publish("file", file)
		c := newClient(t, n.pool(), persistent)
		resp := c.open(t, get.request(t, n.url+"/file", nil))
		n.Stop(os.Kill)
		n.start()

		body, err := io.ReadAll(resp.Body)
		must(t, err)
		check(t, "protocol", proto, protocol(resp.Proto))
		check(t, "body is the file", true, bytes.Equal(file, body))
		check(t, "responses", []int{200, 206}, responses(c))
	})
}

func TestNginxDownloadThatRangeCannotServe(t *testing.T) {
	file := noise(1, fileSize)
	replaceWith := func(size int) func(*nginx) {
		return func(n *nginx) { n.publish("file", noise(2, size)) }
	}
	tests := []struct {
		name       string
		directives string
		meanwhile  func(*nginx)
		want       ending
		responses  []int
	}{
		{"replaced, same size", "", replaceWith(fileSize), changed, []int{200, 200}},
		{"replaced, with no ETag", "etag off;", replaceWith(fileSize), changed, []int{200, 200}},
		{"replaced by less than was read", "", replaceWith(10), changed, []int{200, 200}},
		{"removed", "", func(n *nginx) { must(n.t, os.Remove(n.command.Dir+"/file")) }, cutShort, []int{200, 404}},
		{"compressed on the fly", gzipOn, func(*nginx) {}, fine, []int{200, 200}},
		{"compressed, and replaced", gzipOn, replaceWith(fileSize), changed, []int{200, 200}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, proto protocol) {
				n := startNginx(t, proto, tt.directives)
				n.publishDated(file, longAgo)
				c := newClient(t, poison(t, n.pool(), n.port.Addr(), cutEarly, 1))
				resp := c.open(t, get.request(t, n.url+"/file", nil))
				tt.meanwhile(n)

				body, err := io.ReadAll(resp.Body)
				check(t, "error", tt.want, endingOf(err))
				check(t, "bytes before the error", digest(file[:min(len(body), fileSize)]), digest(body))
				check(t, "responses", tt.responses, responses(c))
			})
		})
	}
}

// nginx builds its ETag from the size and the whole seconds of the modification
// time, so a file replaced within the second of its last change keeps its tag.
// A time that is not yet past stands for that second, however slow the machine.
func TestNginxFreshFileIsNotSpliced(t *testing.T) {
	file, modified := noise(1, fileSize), time.Now().Add(time.Minute)
	n := startNginx(t, http1, "")
	n.publishDated(file, modified)
	c := newClient(t, poison(t, n.pool(), n.port.Addr(), cutEarly, 1))
	resp := c.open(t, get.request(t, n.url+"/file", nil))
	n.publishDated(noise(2, fileSize), modified)

	body, err := io.ReadAll(resp.Body)
	if err == nil {
		t.Errorf("got no error after attempts %v", c.statuses())
	}
	check(t, "bytes before the error", digest(file[:len(body)]), digest(body))
}

func TestNginxGzipIsDecodedAfterARetry(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		file := noise(1, fileSize)
		n := startNginx(t, proto, gzipOn)
		n.publish("file", file)
		c := newClient(t, poison(t, n.pool(), n.port.Addr(), resetPeer(downstream), 1))
		resp := c.open(t, get.request(t, n.url+"/file", nil))

		body, err := io.ReadAll(resp.Body)
		must(t, err)
		check(t, "came compressed", true, resp.Uncompressed)
		check(t, "body", digest(file), digest(body))
		check(t, "attempts", []int{noResponse, 200}, c.statuses())
	})
}
