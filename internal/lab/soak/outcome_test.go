package soak

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// An outcome is what the caller was told.
type outcome struct {
	status   int        // of the response, or of the last one that the error names
	stop     retry.Stop // why the retries for the response ended
	runs     uint8      // how often the caller, or its enclosing loop, made the request
	retried  bool       // the response came from a later attempt
	resumed  bool       // its body was read whole, in several pieces
	provoked bool       // a retry followed some failure other than a timeout
	failed   bool       // an error came, in place of the response or from its body
	cutOff   bool       // that error was a timeout
	unknown  bool       // or matched httpx.ErrOutcomeUnknown
	changed  bool       // or httpx.ErrChanged
	damaged  bool       // the body differed from the server's bytes
}

// A diary is what the observer saw of one call.
type diary struct {
	mu       sync.Mutex
	loops    int
	stop     retry.Stop // why the latest loop ended
	provoked bool
}

type diaryKey struct{}

func noteEvent(ctx context.Context, e retry.Event) {
	d := ctx.Value(diaryKey{}).(*diary)
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.Stop != retry.Retrying {
		d.loops, d.stop = d.loops+1, e.Stop
	}
	d.provoked = d.provoked || e.Err != nil && !os.IsTimeout(e.Err)
}

func (d *diary) read() (loops int, stop retry.Stop, provoked bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.loops, d.stop, d.provoked
}

// viaDo sends the request with Client.Do, and reads the reply.
func (c *caller) viaDo(client *http.Client, req *http.Request, call call, d *diary, o *outcome) error {
	resp, err := client.Do(req)
	loops, stop, _ := d.read()
	if o.stop = stop; err != nil {
		return err
	}
	defer resp.Body.Close()
	o.status, o.retried = resp.StatusCode, httpx.Attempt(resp.Request) > 1
	if call.manner == uncurious {
		return nil
	}
	got, err := io.ReadAll(resp.Body)
	oldest, _ := strconv.Atoi(resp.Header.Get(versionHeader)) // a wrong one shows as damage
	newest := oldest
	if call.validator != strongTag { // a later version will do, if it begins with what was delivered
		newest = c.ledger.entry(call.id).version
	}
	later, _, _ := d.read()
	o.damaged, o.resumed = o.damaged || !c.isReply(call, got, err, oldest, newest), err == nil && later > loops
	return err
}

// viaJSON sends the request with httpx.JSON.
func (c *caller) viaJSON(client *http.Client, req *http.Request, call call, d *diary, o *outcome) error {
	got, err := httpx.JSON[string](client, req)
	if _, o.stop, _ = d.read(); err == nil {
		o.status = http.StatusOK
		o.damaged = !c.isReply(call, []byte(strconv.Quote(got)), nil, 0, c.ledger.entry(call.id).version)
	}
	return err
}

// isReply reports whether got is intact as one of the given versions of the reply.
func (c *caller) isReply(call call, got []byte, err error, oldest, newest int) bool {
	for version := oldest; version <= newest; version++ {
		if intact(got, err, c.plan.reply(call, version)) {
			return true
		}
	}
	return false
}

// classify records the error that ended the call, if any.
func (o *outcome) classify(call call, err error) {
	if o.failed = err != nil; !o.failed {
		return
	}
	o.cutOff = os.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded)
	if status, ok := errors.AsType[*httpx.StatusError](err); ok && o.status == 0 {
		o.status = status.StatusCode
	}
	flattened := call.manner == clientTimeout && strings.Contains(err.Error(), httpx.ErrOutcomeUnknown.Error())
	o.unknown, o.changed = flattened || errors.Is(err, httpx.ErrOutcomeUnknown), errors.Is(err, httpx.ErrChanged)
}
