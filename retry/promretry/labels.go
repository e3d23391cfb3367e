package promretry

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	other        = "other"
	maxLabelSize = 300 // the longest DNS name, with a port and a gRPC scheme
)

// labels is the values of the labels that every metric has.
type labels struct{ name, host string }

func describe(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"name", "host"}, more...), nil)
}

// A labeller bounds the values that labels take.
type labeller struct{ names, hosts valueSet }

func (l *labeller) bound(raw labels) labels {
	return labels{l.names.admit(raw.name), l.hosts.admit(raw.host)}
}

// A valueSet is the values of one label.
type valueSet struct {
	limit int

	mu     sync.Mutex
	values map[string]string
}

// admit returns value if the set has it or has room for it, and otherwise
// "other". A URL can hold a host that is not UTF-8, which Prometheus refuses.
func (s *valueSet) admit(value string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if kept, ok := s.values[value]; ok || value == "" {
		return kept
	}
	if len(s.values) >= s.limit || len(value) > maxLabelSize || !utf8.ValidString(value) {
		return other
	}
	if s.values == nil {
		s.values = map[string]string{}
	}
	value = strings.Clone(value) // or it would keep the whole of a long URL alive
	s.values[value] = value
	return value
}
