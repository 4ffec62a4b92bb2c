// Package wake lets goroutines tell each other to look again.
package wake

import (
	"context"
	"sync"
	"time"
)

// Signal remembers that it was sent until one receiver takes it. Sending never blocks.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send wakes the receiver, now or when it next waits.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear forgets an earlier Send.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Wait returns when s is sent, d has passed or ctx ends. It reports whether ctx is still live.
func (s Signal) Wait(ctx context.Context, d time.Duration) bool {
	s.Came(ctx, d)
	return ctx.Err() == nil
}

// Came is Wait, but reports whether s was sent.
func (s Signal) Came(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// Sleep waits for d or the end of ctx, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Wait(ctx, d) }

// Hub passes a wake-up to any number of watchers. The zero value is ready to use.
type Hub struct {
	mu       sync.Mutex
	watchers map[*func()]struct{}
}

// Add calls wake on each Send, until remove is called.
func (h *Hub) Add(wake func()) (remove func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[*func()]struct{}{}
	}
	h.watchers[&wake] = struct{}{}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers, &wake)
	}
}

// Send wakes all watchers.
func (h *Hub) Send() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for wake := range h.watchers {
		(*wake)()
	}
}
