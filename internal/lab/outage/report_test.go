package outage

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
)

var update = flag.Bool("update", false, "rewrite the figures in README.md and docs/outages.md, and the plot")

const docs = "../../../docs/"

type table [][]string

func TestReport(t *testing.T) {
	if !*update {
		t.Skip("needs -update")
	}
	if !*full {
		t.Fatal("-update needs -full: the published figures are the worst of several seeds")
	}
	defaults := []Client{Default, RetryablehttpDefault, FailsafeDefault}
	rewrite(t, docs+"outages.md", map[string]table{
		"quiet":   append(compare(t, quietGoals, defaults), waits(t, defaults)...),
		"busy":    compare(t, busyGoals, defaults),
		"fleet":   compare(t, []goal{{Scenario: HugeFleet}}, []Client{Default, Frugal}),
		"hedging": hedging(t),
	})
	if err := draw(t, docs+"outages.svg", []Scenario{Fragile, Queue}, []Client{RetryablehttpDefault, FailsafeDefault, Default}); err != nil {
		t.Fatal(err)
	}
	rewrite(t, "README.md", map[string]table{
		"schedule": compare(t, append(quietGoals, busyGoals...), []Client{NoBudget, FailFast, Retryablehttp, Failsafe}),
		"sweep":    swept(t),
	})
}

// rewrite replaces the named blocks of a page.
func rewrite(t *testing.T, file string, blocks map[string]table) {
	page, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for name, rows := range blocks {
		block := regexp.MustCompile(`(?s)<!-- ` + name + ` -->.*?<!-- end -->`)
		if !block.Match(page) {
			t.Fatalf("%s has no block %q", file, name)
		}
		page = block.ReplaceAllLiteral(page, []byte("<!-- "+name+" -->\n"+markdown(rows)+"<!-- end -->"))
	}
	if err := os.WriteFile(file, page, 0o644); err != nil {
		t.Fatal(err)
	}
}

func cell(t *testing.T, s Scenario, c Client) string {
	f := worst(t, s, c, 10)
	text := fmt.Sprintf("%.1f%%, %.2f×", f.Saved, f.Load)
	if s.Capacity > 0 {
		text += fmt.Sprintf(", %.1f%% after", f.After)
	}
	if s.CrashesAt > 0 {
		text += fmt.Sprintf(", %d in flight", f.Peak)
	}
	if f.Crashes > 0 {
		text += ", crashes"
	}
	return text
}

// row returns a label, and a cell for each client.
func row(label string, clients []Client, cell func(Client) string) []string {
	cells := []string{label}
	for _, c := range clients {
		cells = append(cells, cell(c))
	}
	return cells
}

func compare(t *testing.T, goals []goal, clients []Client) table {
	rows := table{row("Scenario", clients, func(c Client) string { return c.Name })}
	for _, g := range goals {
		rows = append(rows, row(g.Name, clients, func(c Client) string { return cell(t, g.Scenario, c) }))
	}
	return rows
}

// waits returns how long a lone call takes.
func waits(t *testing.T, clients []Client) table {
	timed := func(s Scenario, ok bool) []string {
		return row(s.Name+": median and longest time", clients, func(c Client) string {
			took := Pool(t, s, c, seed, 10*pooled).Durations(ok)
			return seconds(took[len(took)/2]) + ", " + seconds(took[len(took)-1])
		})
	}
	return table{timed(Stray, true), timed(Doomed, false)}
}

func swept(t *testing.T) table {
	rows := table{{"Variant", "With the budget", "With none"}}
	for _, v := range sweep() {
		rows = append(rows, []string{v.Name, cell(t, v.Scenario, v.client), cell(t, v.Scenario, v.plain)})
	}
	return rows
}

func hedging(t *testing.T) table {
	rows := table{{"Slow replies", "p99, no hedge", "p99, hedged", "Requests a call"}}
	for _, share := range []float64{0.02, 1} {
		plain, _ := tail(t, share)
		hedged, load := tail(t, share, httpx.WithHedge(hedgeAfter))
		rows = append(rows, []string{fmt.Sprintf("%.0f%%", 100*share), seconds(plain), seconds(hedged), fmt.Sprintf("%.2f", load)})
	}
	return rows
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func markdown(rows table) string {
	var text strings.Builder
	for i, row := range rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}
