package retry_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// mirrors is an Adapter that sends each attempt to the next mirror.
type mirrors struct {
	retry.Call
	names []string
}

func (m *mirrors) Route(a policy.Attempt, _ error) (retry.Try, []policy.Policy, error) {
	return &download{mirror: m.names[(a.Number-1)%len(m.names)], more: a.Number < len(m.names)}, nil, nil
}

func (m *mirrors) Label(e retry.Event, latest retry.Try) retry.Event {
	if d, ok := latest.(*download); ok {
		e.Host = d.mirror
	}
	return e
}

// A download is one attempt. It is never raced, and holds nothing to free.
type download struct {
	mirror string
	more   bool // another mirror has yet to be tried
}

func (d *download) Send(context.Context) retry.Reply {
	if d.mirror == "eu" {
		return retry.Reply{Err: errors.New("disk full"), Elsewhere: d.more}
	}
	return retry.Reply{}
}

func (*download) Cancel() {}
func (*download) Hold()   {}
func (*download) Drop()   {}

func ExampleCall() {
	m := &mirrors{names: []string{"eu", "us"}}
	answer, err := m.Run(context.Background(), retry.Plan{Adapter: m}, retry.WithObserver(func(_ context.Context, e retry.Event) {
		fmt.Println(e.Host, e.Stop, e.Delay)
	}))
	fmt.Println(answer.(*download).mirror, err)
	// Output:
	// eu retrying 0s
	// us succeeded 0s
	// us <nil>
}
