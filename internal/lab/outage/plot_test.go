package outage

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	vgdraw "gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const bin = 250 * ms

// Three colours that colour-blind readers can tell apart.
var palette = []color.Color{color.RGBA{213, 94, 0, 255}, color.RGBA{0, 158, 115, 255}, color.RGBA{0, 72, 178, 255}}

// draw plots a column for each scenario: load above, and successes below.
func draw(t *testing.T, file string, scenarios []Scenario, clients []Client) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	grid := [][]*plot.Plot{nil, nil}
	for column, s := range scenarios {
		load, success := panel(s, "requests a second", 6*s.Rate, s.Rate), panel(s, "% of calls that succeed", 104, 25)
		load.Title.Text = s.Name + " (fault shaded)"
		success.Legend.Padding, success.Legend.YOffs = vg.Millimeter, 5*vg.Millimeter
		success.X.Label.Text = "seconds"
		for i, c := range clients {
			requests, succeeded := series(Simulate(t, s, c, seed))
			for p, points := range map[*plot.Plot]plotter.XYs{load: requests, success: succeeded} {
				line, err := plotter.NewLine(points)
				if err != nil {
					return err
				}
				line.Color, line.Width = palette[i], vg.Points(3.5-float64(i)) // thinner on top, so that equal lines show
				p.Add(line)
				if p == success && column == 0 {
					p.Legend.Add(c.Name+"\u00a0\u00a0\u00a0\u00a0", line) // room for a viewer's wider font
				}
			}
		}
		grid[0], grid[1] = append(grid[0], load), append(grid[1], success)
	}

	image := vgsvg.New(10*vg.Inch, 6*vg.Inch)
	canvas := vgdraw.New(image)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	const pad = 4 * vg.Millimeter
	tiles := vgdraw.Tiles{Rows: 2, Cols: len(scenarios), PadX: 2 * pad, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for row, canvases := range plot.Align(grid, tiles, canvas) {
		for column, c := range canvases {
			grid[row][column].Draw(c)
		}
	}
	var svg bytes.Buffer
	if _, err := image.WriteTo(&svg); err != nil {
		return err
	}
	return os.WriteFile(file, svg.Bytes(), 0o644)
}

func panel(s Scenario, label string, top, step float64) *plot.Plot {
	p := plot.New()
	var ticks plot.ConstantTicks
	for y := 0.0; y <= top; y += step {
		ticks = append(ticks, plot.Tick{Value: y, Label: fmt.Sprint(y, "\u00a0")})
	}
	p.Y.Label.Text, p.Y.Tick.Marker = label, ticks
	from, to := s.Before.Seconds(), (s.Before + s.Fault).Seconds()
	p.Add(&plotter.Polygon{XYs: []plotter.XYs{{{X: from}, {X: to}, {X: to, Y: top}, {X: from, Y: top}}}, Color: color.Gray{Y: 232}})
	return p
}

func series(r *Run) (requests, succeeded plotter.XYs) {
	n := int((r.Before + r.Fault + r.After) / bin)
	requests, succeeded = make(plotter.XYs, n), make(plotter.XYs, n)
	calls := make([]tally, n)
	for _, c := range r.Calls {
		calls[c.Began/bin].add(c.OK)
	}
	for _, at := range r.Requests {
		if i := int(at / bin); i < n {
			requests[i].Y += float64(time.Second / bin)
		}
	}
	for i := range n {
		x := (float64(i) + 0.5) * bin.Seconds()
		requests[i].X, succeeded[i] = x, plotter.XY{X: x, Y: calls[i].percent()}
	}
	return requests, succeeded
}
