//go:build !linux

package sqlite

import "context"

func watchLog(context.Context, string) logWrites { return nil }
