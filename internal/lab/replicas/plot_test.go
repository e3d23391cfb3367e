package replicas

import (
	"flag"
	"image/color"
	"net/http"
	"os"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var update = flag.Bool("update", false, "redraw docs/replicas.svg")

// A curve is one client's line in a chart.
type curve struct {
	label  string
	client Client
	colour color.RGBA
}

// chart plots the calls a second that succeed, for each client.
func chart(t *testing.T, s Scenario, until time.Duration, top float64, curves ...curve) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = s.Name, "seconds", "calls a second that succeed"
	p.Y.Min, p.Y.Max, p.Legend.Top, p.Legend.Left, p.Legend.XOffs = 0, top, true, true, 3*vg.Millimeter
	for _, c := range curves {
		run := Simulate(t, s, c.client, 0)
		var points plotter.XYs
		for at := sec; at < until; at += sec {
			points = append(points, plotter.XY{X: at.Seconds() + 0.5, Y: run.Goodput(at, at+sec)})
		}
		line := &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: c.colour, Width: vg.Points(2)}}
		p.Add(line)
		p.Legend.Add(c.label, line)
	}
	return p
}

func TestDrawThePlot(t *testing.T) {
	if !*update {
		t.Skip("needs -update")
	}
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	blue, orange := color.RGBA{B: 178, G: 72, A: 255}, color.RGBA{R: 213, G: 94, A: 255}
	charts := []*plot.Plot{
		chart(t, Scenario{
			Name: "One of two replicas fails from 10 to 30 s", Clients: 10, Traffic: []Traffic{{For: 50 * sec, Rate: 500}},
			Servers: oneOfTwo(func() Server { return steady(120 * ms) }, 10*sec, 30*sec, func() Server { return refusing(http.StatusServiceUnavailable) }),
		}, 50*sec, 3200, curve{"a replica at random, retried there", atRandom, orange}, curve{"a pool", pooled, blue}),
		chart(t, Scenario{
			Name:    "Load goes from half the capacity to three times it at 30 s",
			Traffic: []Traffic{{For: warmUp, Rate: 220, Poisson: true}, {For: 20 * sec, Rate: 1320, Poisson: true}},
			Servers: func() []Server { return []Server{Workers(100, Around(200*ms), 2*sec)} },
		}, 50*sec, 600, curve{"no limiter", plain, orange}, curve{"a limiter", limited, blue}),
	}

	svg := vgsvg.New(10*vg.Inch, 3.6*vg.Inch)
	page := draw.New(svg)
	page.SetColor(color.White)
	page.Fill(page.Path())
	page = draw.Crop(page, 10, -10, 10, -10)
	for i, p := range charts {
		p.Draw(draw.Tiles{Rows: 1, Cols: len(charts), PadX: 20}.At(page, i, 0))
	}
	file, err := os.Create("../../../docs/replicas.svg")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := svg.WriteTo(file); err != nil {
		t.Fatal(err)
	}
}
