package up

import (
	"context"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/wake"
	"github.com/errand/errand/php"
	"github.com/errand/errand/store"
	"github.com/errand/errand/web"
)

// ServeWeb serves the dashboard of a store, with the queues of its PHP applications.
func ServeWeb(ctx context.Context, s web.Server, st store.Store) error {
	s.Elsewhere = func(ctx context.Context, unreadable func(error)) (web.Queues, error) {
		return php.OpenQueues(ctx, st, unreadable)
	}
	return s.Serve(ctx, errand.New(st, errand.Logger(s.Log)))
}

// replaceWeb serves the file's [web], unless the same is being served. The work goes on if its address is
// taken, as by the process that this one replaces.
func (u *Up) replaceWeb(ctx context.Context, st store.Store, file *config.Config) {
	if file.Web != nil {
		u.webRoute.Store(&file.Web.Route)
	}
	if u.webDigest == file.WebDigest {
		return
	}
	if u.stopWeb != nil {
		u.stopWeb()
	}
	if u.webDigest = file.WebDigest; file.Web == nil {
		return
	}
	s := *file.Web
	s.Log, s.Route = u.Log, func(r *errand.Request) { (*u.webRoute.Load())(r) }
	ctx, u.stopWeb = context.WithCancel(ctx)
	u.working.Go(func() {
		for tries := 0; ; tries++ {
			err := ServeWeb(ctx, s, st)
			if !wake.Sleep(ctx, 250*time.Millisecond) {
				return
			} else if tries%240 == 2 {
				u.Log.Error("the dashboard cannot be served, and is tried again", "error", err)
			}
		}
	})
}
