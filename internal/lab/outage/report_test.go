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

var update = flag.Bool("update", false, "rewrite the figures and the plot in docs/outages.md")

const docs = "../../../docs/"

func TestReport(t *testing.T) {
	if !*update {
		t.Skip("needs -update")
	}
	clients := []Client{Default, NoBudget, FailFast, Retryablehttp, Failsafe}
	page, err := os.ReadFile(docs + "outages.md")
	if err != nil {
		t.Fatal(err)
	}
	for name, rows := range map[string][][]string{
		"table": compare(t, clients), "failing": failing(t, clients), "sweep": swept(t), "hedging": hedging(t),
	} {
		block := regexp.MustCompile(`(?s)<!-- ` + name + ` -->.*?<!-- end -->`)
		if !block.Match(page) {
			t.Fatalf("the page has no block %q", name)
		}
		page = block.ReplaceAllLiteral(page, []byte("<!-- "+name+" -->\n"+markdown(rows)+"<!-- end -->"))
	}
	if err := os.WriteFile(docs+"outages.md", page, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := draw(t, docs+"outages.svg", []Scenario{Blip, Queue}, []Client{Retryablehttp, Failsafe, Default}); err != nil {
		t.Fatal(err)
	}
}

func cell(t *testing.T, s Scenario, c Client) string {
	f := figures(t, s, c)
	text := fmt.Sprintf("%.1f%%, %.2f×", f.Saved, f.Load)
	if s.Capacity > 0 {
		text += fmt.Sprintf(", %.1f%% after", f.After)
	}
	return text
}

func compare(t *testing.T, clients []Client) [][]string {
	rows := [][]string{{"Scenario"}}
	for _, c := range clients {
		rows[0] = append(rows[0], c.Name)
	}
	for _, s := range table {
		row := []string{s.Name}
		for _, c := range clients {
			row = append(row, cell(t, s.Scenario, c))
		}
		rows = append(rows, row)
	}
	return rows
}

func failing(t *testing.T, clients []Client) [][]string {
	rows := [][]string{{"Client", "Median", "Longest"}}
	for _, c := range clients {
		took := Simulate(t, Outage, c, seed).Durations(false)
		rows = append(rows, []string{c.Name, seconds(took[len(took)/2]), seconds(took[len(took)-1])})
	}
	return rows
}

func swept(t *testing.T) [][]string {
	rows := [][]string{{"Variant", Default.Name, NoBudget.Name}}
	for _, v := range sweep() {
		rows = append(rows, []string{v.Name, cell(t, v.Scenario, Default), cell(t, v.Scenario, NoBudget)})
	}
	return rows
}

func hedging(t *testing.T) [][]string {
	rows := [][]string{{"Slow replies", "p99, no hedge", "p99, hedged", "Requests a call"}}
	for _, share := range []float64{0.02, 1} {
		plain, _ := tail(t, share)
		hedged, load := tail(t, share, httpx.WithHedge(hedgeAfter))
		rows = append(rows, []string{fmt.Sprintf("%.0f%%", 100*share), seconds(plain), seconds(hedged), fmt.Sprintf("%.2f", load)})
	}
	return rows
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func markdown(rows [][]string) string {
	var text strings.Builder
	for i, row := range rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}
