package retry_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// Users store these texts, so every release must read them to the same effect.
var configs = []struct {
	text, canonical string
	starts          times // of an operation that always fails, with randomness fixed at a half
}{
	{"", "", times{0, 150 * ms, 450 * ms, 1050 * ms}},
	{"attempts=5,base=100ms,max=10s,jitter=full,elapsed=30s", "attempts=5,base=100ms,max=10s,jitter=full,elapsed=30s", times{0, 50 * ms, 150 * ms, 350 * ms, 750 * ms}},
	{" Jitter = NONE ,\tBASE=1000 ms, max=2S,\r\n", "base=1s,max=2s,jitter=none", times{0, sec, 3 * sec, 5 * sec}},
	{"attempts=+03,base=1s,jitter=equal", "attempts=3,base=1s,jitter=equal", times{0, 750 * ms, 2250 * ms}},
	{"attempts=3,base=1s,jitter=decorrelated", "attempts=3,base=1s,jitter=decorrelated", times{0, 2 * sec, 5500 * ms}},
	{"attempts=2,base=1m 30s,jitter=none", "attempts=2,base=1m30s,jitter=none", times{0, 90 * sec}},
	{"attempts=2,max=100ms", "attempts=2,max=100ms", times{0, 50 * ms}},
	{"attempts=2,base=0", "attempts=2,base=0s", times{0, 0}},
	{"elapsed=5s,attempts=forever,base=1s,max=1s,jitter=none", "attempts=forever,base=1s,max=1s,jitter=none,elapsed=5s", times{0, sec, 2 * sec, 3 * sec, 4 * sec, 4990 * ms}},
}

func TestConfig(t *testing.T) {
	for _, tt := range configs {
		var c retry.Config
		testutil.Is(t, c.Set(tt.text), nil)
		testutil.Equal(t, "canonical", c.String(), tt.canonical)
		s, onClock := auto(fail)
		_, _ = retry.Run(t.Context(), s.Op, onClock, roll(0.5), c.Option())
		testutil.Equal(t, tt.text, s.Starts(), tt.starts)
	}
}

func TestConfigTimeLimits(t *testing.T) {
	var c retry.Config
	testutil.Is(t, c.Set("max-retry-after=1s,reset-after=2s,timeout=5s"), nil)
	s, onClock := auto(hang, step{Takes: 3 * sec, Err: boom}, step{Err: retry.After(boom, 2*sec)})
	_, err := retry.Run(t.Context(), s.Op, onClock, every(0), retry.WithMaxAttempts(3), c.Option())
	testutil.Equal(t, "starts", s.Starts(), []time.Duration{0, 5 * sec, 8 * sec})
	testutil.Equal(t, "ended by the hint", strings.Contains(err.Error(), "WithMaxRetryAfter(1s)"), true)
}

func TestConfigErrorsNameTheCause(t *testing.T) {
	for text, says := range map[string]string{
		"retries=3":                    `"retries=3": unknown key`,
		"attempts":                     "key=value",
		"attempts=3 base=1s":           "commas",
		"attempts: 3 base: 1s":         "commas",
		"max_retries: 3":               "use attempts, which counts the first",
		"maxAttempts=3":                "unknown key; the keys are attempts, base",
		"timeout=1:30":                 `"timeout=1:30": want a duration`,
		"attempts=1\n0\nbase=1s":       "space inside",
		"attempts=\nbase=1s":           `"attempts=": want a positive`,
		"reset-after=1s;resetAfter=2s": "twice",
		"max=9s,base=0,5s":             `"base=0,5s": a comma inside a number`,
		"attempts=1,000":               `"attempts=1,000": a comma inside a number`,
		strings.Repeat(" ", 4097):      "4097 bytes, and the limit is 4096",
		"attempts=0":                   `"attempts=0": want a positive`,
		"attempts=1 0":                 "space inside",
		"attempts=2,attempts=3":        "twice",
		"base=100":                     `"base=100": want a duration with its unit`,
		"max=-1s":                      `"max=-1s"`,
		"elapsed=0":                    `"elapsed=0": want a positive duration`,
		"jitter=some":                  `"jitter=some": want full`,
		"base=2s,max=1s":               "base=2s is more than max=1s",
	} {
		var c retry.Config
		testutil.Is(t, c.Set("attempts=9"), nil)
		err := c.Set(text)
		testutil.Is(t, err, retry.ErrInvalidOption)
		if err == nil || !strings.Contains(err.Error(), says) || c.String() != "attempts=9" {
			t.Errorf("Set(%q) = %v and left %q; want an error saying %s and no change", text, err, c, says)
		}
	}
}

func TestConfigAsPeopleTypeIt(t *testing.T) {
	for _, text := range []string{
		"attempts=5;reset-after=1m30s;max-retry-after=2s;",
		"attempts=5\nreset-after=1m30s\n\nmax-retry-after=2s\n",
		"\ufeffattempts = 5\r\nreset_after = 1m 30s\r\nmax_retry_after = 2s\r\n",
		"attempts: 5\rresetAfter: 90s\rMaxRetryAfter: 2s",
		"# was: attempts=3, base=0,5s\nattempts=5 # café\nreset-after=90s\nmax-retry-after=2s#",
		"ATTEMPTS:5, RESET_AFTER=1m\n  30s\nmax retry after:\n  2s",
		fmt.Sprintf("%4096s", "attempts=5,reset-after=90s,max-retry-after=2s"),
	} {
		var c retry.Config
		testutil.Is(t, c.Set(text), nil)
		testutil.Equal(t, text, c.String(), "attempts=5,reset-after=1m30s,max-retry-after=2s")
	}
}

// Each line of the file is a text that the first release accepted, and what
// that release wrote back. Add lines, and never change one.
func TestStoredConfigsKeepTheirMeaning(t *testing.T) {
	stored, err := os.ReadFile("testdata/stored-configs.txt")
	testutil.Is(t, err, nil)
	for line := range strings.Lines(string(stored)) {
		var text, canonical string
		_, err := fmt.Sscanf(line, "%q %q", &text, &canonical)
		testutil.Is(t, err, nil)
		var c retry.Config
		testutil.Is(t, c.Set(text), nil)
		testutil.Equal(t, text, c.String(), canonical)
	}
}

func TestConfigErrorsQuoteLittle(t *testing.T) {
	quoted := regexp.MustCompile(`".*"`)
	for _, filler := range []string{"x", "é", "\x00", "\xff", "9"} {
		for _, format := range []string{"%s", "%s=1", "base=%s", "base=1,5%s"} {
			err := new(retry.Config).Set(fmt.Sprintf(format, strings.Repeat(filler, 2000)))
			testutil.Between(t, "bytes quoted", len(quoted.FindString(err.Error())), 90, 100)
			testutil.Between(t, "bytes in all", len(err.Error()), 100, 250)
		}
	}
}

func TestConfigInFlagsAndJSON(t *testing.T) {
	var settings struct{ Retry, Unset retry.Config }
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.Var(&settings.Retry, "retry", "")
	testutil.Is(t, flags.Parse([]string{"-retry", "base=1s,attempts=2"}), nil)
	stored, err := json.Marshal(settings)
	testutil.Is(t, err, nil)
	testutil.Equal(t, "JSON", string(stored), `{"Retry":"attempts=2,base=1s","Unset":""}`)

	loaded := settings
	loaded.Retry = retry.Config{}
	testutil.Is(t, json.Unmarshal(stored, &loaded), nil)
	testutil.Equal(t, "round trip", loaded == settings, true)
}

func FuzzConfig(f *testing.F) {
	for _, tt := range configs {
		f.Add(tt.text)
	}
	f.Add("timeout=1µs,reset-after=.5h,max-retry-after=2562047h")
	f.Add("attempts: 5;resetAfter=1m\n30s\r\nmax_retry_after:1s")
	f.Fuzz(func(t *testing.T, text string) {
		var c, again retry.Config
		if err := c.UnmarshalText([]byte(text)); err != nil {
			testutil.Is(t, err, retry.ErrInvalidOption)
			return
		}
		stored, _ := c.MarshalText()
		if err := again.UnmarshalText(stored); err != nil || again != c {
			t.Fatalf("%q was stored as %q, which reads as %q, %v", text, stored, again, err)
		}
		s, onClock := auto(ok)
		_, err := retry.Run(t.Context(), s.Op, onClock, c.Option())
		testutil.Is(t, err, nil)
	})
}
