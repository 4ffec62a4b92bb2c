package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/errand/errand"
)

// counter stands for the counters that a site keeps in Redis.
type counter = atomic.Int64

func (s *shop) flushViews(ctx context.Context) error {
	views := s.views.Load()
	if views == 0 {
		return nil
	}
	if _, err := s.db.ExecContext(ctx, `UPDATE totals SET views = views + ?`, views); err != nil {
		return err // the views are still counted, so the next round has them
	}
	s.views.Add(-views)
	say("wrote back %d page views in one statement", views)
	s.end()
	return nil
}

func (s *shop) writeBack() []errand.RunOption {
	return []errand.RunOption{errand.Loop("write-back", 200*time.Millisecond, s.flushViews)}
}

func (s *shop) browse(ctx context.Context) error {
	command, err := s.client.Stop(ctx, "write-back")
	if err == nil {
		err = command.Wait(ctx)
	}
	if err != nil {
		return err
	}
	say("the loop is stopped, between two rounds; 1000 page views come in")
	s.views.Add(1000)
	say("the loop is started again")
	_, err = s.client.Start(ctx, "write-back")
	return err
}
