package up

import (
	"context"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/store"
)

// phpWorker is one form of a [php.NAME] section that has been started.
type phpWorker struct {
	digest string
	retire context.CancelFunc
	ended  chan struct{}
}

// replacePHP starts the sections that are new or have changed, and retires those that are gone. A
// changed one waits for its earlier form to end, since jobs may rely on running alone.
func (u *Up) replacePHP(ctx context.Context, st store.Store, sections []config.PHP) {
	earlier := u.php
	u.php = map[string]*phpWorker{}
	for _, section := range sections {
		old := earlier[section.Name]
		if old != nil && old.digest == section.Digest {
			u.php[section.Name] = old
			delete(earlier, section.Name)
			continue
		}
		w, started := section.Worker, &phpWorker{digest: section.Digest, ended: make(chan struct{})}
		w.Log, w.Hurry, w.Persist = u.Log.With("php", w.Name), u.Hurry, true
		w.Retire, started.retire = context.WithCancel(context.Background())
		u.php[section.Name] = started
		u.working.Go(func() {
			defer close(started.ended)
			if old != nil {
				<-old.ended
			}
			for ctx.Err() == nil && w.Retire.Err() == nil { // max_jobs and max_time end a run
				u.fail(w.Run(ctx, st))
			}
		})
	}
	for _, old := range earlier {
		old.retire()
	}
}
