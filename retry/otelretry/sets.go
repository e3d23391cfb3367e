package otelretry

import (
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// maxSets is the SDK's own default limit on the series of one instrument.
const maxSets = 2000

// A key stands for the attributes of a measurement.
type key interface {
	comparable
	attributes() []attribute.KeyValue
}

// sets remembers the attributes of measurements, since to sort and hash them
// anew costs more than the measurement. When it is full, it starts over.
type sets[K key] struct {
	mu    sync.RWMutex
	known map[K][]metric.RecordOption
}

func (s *sets[K]) of(k K) []metric.RecordOption {
	s.mu.RLock()
	opts := s.known[k]
	s.mu.RUnlock()
	if opts != nil {
		return opts
	}
	opts = []metric.RecordOption{metric.WithAttributes(k.attributes()...)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil || len(s.known) >= maxSets {
		s.known = map[K][]metric.RecordOption{}
	}
	s.known[k] = opts
	return opts
}
