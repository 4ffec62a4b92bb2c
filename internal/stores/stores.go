// Package stores opens a store by its address. It links every engine, so only the command uses it.
package stores

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/errand/errand/store"
	"github.com/errand/errand/store/sqlite"
)

// A scheme has two letters or more, which tells it from a Windows drive.
var schemePattern = regexp.MustCompile(`^(?i)(sqlite):|^([a-z][a-z0-9+.-]+)://`)

// Open opens the store at a file path or URL.
func Open(ctx context.Context, address string, options ...store.Option) (store.Store, error) {
	scheme := strings.ToLower(strings.TrimRight(schemePattern.FindString(address), ":/"))
	switch scheme {
	case "":
		return sqlite.Open(ctx, address, options...)
	case "sqlite":
		return openSQLiteURL(ctx, address[len("sqlite:"):], options)
	}
	return nil, fmt.Errorf("the store's URL starts with %q; use a file path or a sqlite: URL", scheme+"://")
}

// openSQLiteURL takes "jobs.db", "//jobs.db" or "///var/jobs.db", with an optional "?namespace=name".
func openSQLiteURL(ctx context.Context, rest string, options []store.Option) (store.Store, error) {
	escaped, rawQuery, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
	path, pathErr := url.PathUnescape(escaped)
	query, queryErr := url.ParseQuery(rawQuery)
	if err := errors.Join(pathErr, queryErr); err != nil {
		return nil, fmt.Errorf("the store's URL: %w", err)
	}
	for name := range query {
		if name != "namespace" {
			return nil, fmt.Errorf("the store's URL has the unknown parameter %q; SQLite has only namespace", name)
		}
		options = append(options, store.Namespace(query.Get(name)))
	}
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive
	}
	return sqlite.Open(ctx, path, options...)
}
