package main

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand"
)

type Article struct{ ID int }

var ArticleSaved = errand.NewEvent[Article]("article.saved")

func (s *shop) saveArticle(ctx context.Context) error {
	say("acme saves article 7, and the page answers at once")
	_, err := ArticleSaved.Emit(ctx, s.client, Article{ID: 7}, errand.Tenant("acme"))
	return err
}

type database struct{}

var databases = map[string]string{"acme": "acme's database"}

func (s *shop) articles() []errand.RunOption {
	upload := ArticleSaved.Listen("upload", uploadPictures,
		errand.Tries(2), errand.Backoff(300*time.Millisecond), errand.Timeout(0),
	).OnFailure(func(ctx context.Context, a Article, cause error) error {
		say("article %d is marked in %s: %v", a.ID, ctx.Value(database{}), cause)
		s.end()
		return nil
	})
	pickDatabase := errand.Use(func(ctx context.Context, job *errand.Job, next func(context.Context) error) error {
		return next(context.WithValue(ctx, database{}, databases[job.Tenant]))
	})
	return []errand.RunOption{upload, pickDatabase}
}

func uploadPictures(ctx context.Context, a Article) error {
	say("try %d: uploading the pictures of article %d from %s", errand.JobFrom(ctx).Attempt, a.ID, ctx.Value(database{}))
	return errors.New("the AI service is down")
}
