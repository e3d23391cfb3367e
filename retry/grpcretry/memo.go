package grpcretry

import (
	"maps"
	"sync"
)

// maxRemembered bounds a memo, for a proxy whose clients choose the targets and
// the methods.
const maxRemembered = 10_000

// A memo remembers one value for each name. When it is full, it forgets an
// arbitrary one to make room.
type memo[V any] struct {
	build func(name string) V // called once for a name, with no lock held

	mu     sync.RWMutex
	values map[string]func() V
}

func (m *memo[V]) get(name string) V {
	m.mu.RLock()
	value := m.values[name]
	m.mu.RUnlock()
	if value == nil {
		value = m.add(name)
	}
	return value()
}

func (m *memo[V]) add(name string) func() V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string]func() V{}
	}
	if m.values[name] == nil {
		for victim := range m.values {
			if len(m.values) < maxRemembered {
				break
			}
			delete(m.values, victim)
		}
		m.values[name] = sync.OnceValue(func() V { return m.build(name) })
	}
	return m.values[name]
}

// all yields every name and its value, with no lock held.
func (m *memo[V]) all(yield func(string, V) bool) {
	m.mu.RLock()
	values := maps.Clone(m.values)
	m.mu.RUnlock()
	for name, value := range values {
		if !yield(name, value()) {
			return
		}
	}
}
