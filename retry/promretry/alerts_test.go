package promretry_test

import (
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry/promretry"
)

//go:embed alerts.yml
var rules []byte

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

// The rule is tested on scrapes of the package itself, so a metric or a label
// that is renamed on one side only fails here.
func TestAlertFiresForTheSickHostOnly(t *testing.T) {
	promtool := daemon.Find(t, "promtool")
	registry := prometheus.NewRegistry()
	get := watched(t, register(t, registry), "stock", httpx.WithHostPolicies(nil))
	callsPerMinute := map[string]int{
		"sick.test/ok": 8, "sick.test/fail": 4,
		"well.test/ok": 10, "well.test/fail": 2,
		"quiet.test/fail": 1,
	}
	history := map[string]string{}
	for range 16 {
		for target, calls := range callsPerMinute {
			for range calls {
				get(target)
			}
		}
		for _, sample := range samples(registry, "retry_") {
			series, value, _ := strings.Cut(sample, " ")
			history[series] += value + " "
		}
	}

	var input []map[string]string
	for series, values := range history {
		input = append(input, map[string]string{"series": series, "values": strings.TrimSpace(values)})
	}
	series, err := json.Marshal(input)
	testutil.Is(t, err, nil)
	dir := daemon.Dir(t)
	testutil.Is(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), rules, 0o644), nil)
	testutil.Is(t, os.WriteFile(filepath.Join(dir, "test.yml"), []byte(strings.Replace(ruleTest, "SERIES", string(series), 1)), 0o644), nil)
	daemon.Command{Path: promtool, Args: []string{"test", "rules", "test.yml"}, Dir: dir}.Run(t)
}

func TestPromtoolAcceptsEveryMetric(t *testing.T) {
	registry := prometheus.NewRegistry()
	metrics := register(t, registry)
	watched(t, metrics, "stock")("x.test/fail")
	metrics.WatchPolicies("db", policy.NewBreaker(), policy.NewLimiter())
	promretry.WatchPool(metrics, "cache", policy.NewPool([]int{1}))

	check := exec.CommandContext(t.Context(), daemon.Find(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(page(registry))
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
	testutil.Equal(t, "metrics checked", len(samples(registry, "# TYPE")), 12)
}
