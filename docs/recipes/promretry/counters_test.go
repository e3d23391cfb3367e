package promretry_test

import (
	"testing"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/policy"
)

func TestHostThatIsNotUTF8(t *testing.T) {
	client, registry := newClient(flaky{}, func(string) []policy.Policy { return []policy.Policy{policy.NewBudget()} })

	rig.Expect(t, 200, client, "GET", "http://%ff.test", "")

	rig.Equal(t, "samples", 4, len(scrape(registry)))
}
