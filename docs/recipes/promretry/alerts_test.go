package promretry_test

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
)

//go:embed alerts.yml
var rules []byte

// flaky fails the first attempt of each request for /fail, without a socket.
type flaky struct{}

func (flaky) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/fail" && httpx.Attempt(req) == 1 {
		return &http.Response{StatusCode: 503}, nil
	}
	return &http.Response{StatusCode: 200}, nil
}

const ruleTest = `
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series: SERIES
    alert_rule_test:
      - {eval_time: 9m, alertname: HighRetryRate, exp_alerts: []}
      - eval_time: 15m
        alertname: HighRetryRate
        exp_alerts:
          - exp_labels: {name: stock, host: sick.test, severity: warning}
            exp_annotations: {summary: 25% of attempts are retried}
`

// The rule is tested on scrapes of the recipe itself, so a metric or a label
// that is renamed on one side only fails here.
func TestAlertFiresForTheSickHostOnly(t *testing.T) {
	promtool := daemon.Find(t, "promtool")
	client, registry := newClient(flaky{}, nil)
	callsPerMinute := map[string]int{
		"sick.test/ok": 8, "sick.test/fail": 4,
		"well.test/ok": 10, "well.test/fail": 2,
		"quiet.test/fail": 1,
	}
	history := map[string]string{}
	for range 16 {
		for target, calls := range callsPerMinute {
			for range calls {
				rig.Expect(t, 200, client, "GET", "http://"+target, "")
			}
		}
		for _, sample := range scrape(registry) {
			series, value, _ := strings.Cut(sample, " ")
			history[series] += value + " "
		}
	}

	var input []map[string]string
	for series, values := range history {
		input = append(input, map[string]string{"series": series, "values": strings.TrimSpace(values)})
	}
	series, err := json.Marshal(input)
	rig.Must(t, err)
	dir := daemon.Dir(t)
	rig.Must(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), rules, 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "test.yml"), []byte(strings.Replace(ruleTest, "SERIES", string(series), 1)), 0o644))
	daemon.Command{Path: promtool, Args: []string{"test", "rules", "test.yml"}, Dir: dir}.Run(t)
}
