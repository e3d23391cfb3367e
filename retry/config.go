package retry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retrykit/retrykit/backoff"
)

// A Config is retry settings that can be written as text, such as
//
//	attempts=5,base=100ms,max=10s,jitter=full,elapsed=30s
//
// in a flag, an environment variable, a file or a JSON string. Commas,
// semicolons or line ends separate the pairs, and a colon may stand for the
// equals sign. Letter case and spaces do not matter, and reset-after may be
// written reset_after or resetAfter. A # starts a comment, which runs to the
// end of its line. Every key is optional. The keys are:
//
//	attempts         a positive number, or forever
//	base             the first backoff, doubled for each retry
//	max              the longest backoff
//	jitter           full, equal, decorrelated or none
//	elapsed          as [WithMaxElapsed]
//	timeout          as [WithAttemptTimeout]
//	reset-after      as [WithResetAfter]
//	max-retry-after  as [WithMaxRetryAfter]
//
// The zero Config is the defaults. Two Configs are == if they set the same
// keys to the same values.
type Config struct {
	text string // canonical: valid values, in the order of configKeys
}

// configValues is a Config's text, parsed.
type configValues struct {
	opts      []Option
	base, max *time.Duration
	jitter    string
}

type configKey struct {
	name string
	// parse records a value and returns its canonical spelling.
	parse func(*configValues, string) (string, error)
}

var configKeys = []configKey{
	{"attempts", (*configValues).setAttempts},
	{"base", durationKey(func(v *configValues, d time.Duration) { v.base = &d })},
	{"max", durationKey(func(v *configValues, d time.Duration) { v.max = &d })},
	{"jitter", (*configValues).setJitter},
	{"elapsed", optionKey(WithMaxElapsed)},
	{"timeout", optionKey(WithAttemptTimeout)},
	{"reset-after", optionKey(WithResetAfter)},
	{"max-retry-after", optionKey(WithMaxRetryAfter)},
}

// Option returns a bundle that applies the keys that c sets, and leaves other
// settings as they are. Any of base, max and jitter replaces the whole backoff.
// Build it once, and not for each call.
func (c Config) Option() Option {
	_, opt, _ := parseConfig(c.text) // the text was checked when it was set
	return opt
}

// String returns the keys that c sets, in canonical form.
func (c Config) String() string { return c.text }

// MarshalText returns c.String(), which [Config.UnmarshalText] reads back as c.
func (c Config) MarshalText() ([]byte, error) { return []byte(c.text), nil }

// UnmarshalText is [Config.Set].
func (c *Config) UnmarshalText(text []byte) error { return c.Set(string(text)) }

// Set replaces c with the given text, as a flag.Value. An unknown key, a key
// given twice or a bad value leaves c unchanged, and is an error that names it
// and matches [ErrInvalidOption]. So is a text of more than 4 KiB.
func (c *Config) Set(text string) error {
	canonical, _, err := parseConfig(text)
	if err == nil {
		c.text = canonical
	}
	return err
}

func parseConfig(text string) (canonical string, opt Option, err error) {
	pairs, err := splitPairs(text)
	if err != nil {
		return "", opt, err
	}
	var values configValues
	items := make([]string, len(configKeys))
	for _, item := range pairs {
		if err := values.parseItem(item, items); err != nil {
			return "", opt, invalidError("%s: %v", quoteStart(item), err)
		}
	}
	if err := values.addBackoff(); err != nil {
		return "", opt, err
	}
	items = slices.DeleteFunc(items, func(item string) bool { return item == "" })
	return strings.Join(items, ","), Options(values.opts...), nil
}

// parseItem records one key=value, and puts its canonical form in items.
func (v *configValues) parseItem(item string, items []string) error {
	name, value, ok := cutPair(item)
	i := slices.IndexFunc(configKeys, func(k configKey) bool { return sameKey(k.name, name) })
	switch {
	case !ok:
		return errors.New("want key=value, with commas, semicolons or line ends between pairs")
	case strings.HasSuffix(name, "retries"):
		return errors.New("unknown key; use attempts, which counts the first attempt as well as the retries")
	case i < 0:
		names := make([]string, len(configKeys))
		for i, k := range configKeys {
			names[i] = k.name
		}
		return fmt.Errorf("unknown key; the keys are %s", strings.Join(names, ", "))
	case items[i] != "":
		return errors.New("the key is given twice")
	case splitNumber.MatchString(item):
		return errors.New("there is a space inside the number")
	}
	value, err := configKeys[i].parse(v, value)
	if err != nil {
		return err
	}
	items[i] = configKeys[i].name + "=" + value
	if items[i] == "elapsed=0s" {
		return errors.New("want a positive duration")
	}
	return nil
}

func (v *configValues) setAttempts(value string) (string, error) {
	if value == "forever" {
		v.opts = append(v.opts, Forever())
		return value, nil
	}
	n, err := strconv.ParseInt(value, 10, 32) // the same range on every platform
	if err != nil || n < 1 {
		return "", errors.New("want a positive whole number, or forever")
	}
	v.opts = append(v.opts, WithMaxAttempts(int(n)))
	return strconv.FormatInt(n, 10), nil
}

func (v *configValues) setJitter(value string) (string, error) {
	if !slices.Contains([]string{"full", "equal", "decorrelated", "none"}, value) {
		return "", errors.New("want full, equal, decorrelated or none")
	}
	v.jitter = value
	return value, nil
}

func durationKey(set func(*configValues, time.Duration)) func(*configValues, string) (string, error) {
	return func(v *configValues, value string) (string, error) {
		d, err := time.ParseDuration(value)
		if err != nil || d < 0 {
			return "", errors.New("want a duration with its unit, such as 250ms or 1m30s, not negative")
		}
		set(v, d)
		return d.String(), nil
	}
}

func optionKey(with func(time.Duration) Option) func(*configValues, string) (string, error) {
	return durationKey(func(v *configValues, d time.Duration) { v.opts = append(v.opts, with(d)) })
}

// addBackoff turns base, max and jitter into an option, if any was given.
func (v *configValues) addBackoff() error {
	if v.base == nil && v.max == nil && v.jitter == "" {
		return nil
	}
	base := *cmp.Or(v.base, new(defaultBase))
	limit := *cmp.Or(v.max, new(max(base, defaultMax)))
	if v.base != nil && base > limit {
		return invalidError("base=%v is more than max=%v", base, limit)
	}
	strategy := backoff.Exponential(base, limit)
	switch v.jitter {
	case "", "full":
		strategy = backoff.FullJitter(strategy)
	case "equal":
		strategy = backoff.EqualJitter(strategy)
	case "decorrelated":
		strategy = backoff.DecorrelatedJitter(base, limit)
	}
	v.opts = append(v.opts, WithBackoff(strategy))
	return nil
}
