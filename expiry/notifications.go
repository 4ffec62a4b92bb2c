package expiry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand/internal/redisconn"
	"github.com/errand/errand/internal/remote"
)

// The server must notify on each key's channel (K) of generic commands (g) and of expiries (x).
const (
	setting     = "notify-keyspace-events"
	neededFlags = "Kgx"
)

// enableNotifications adds the flags to those that are set, since other programs share the setting.
// Where it may not, it finds out whether somebody has set them.
func enableNotifications(ctx context.Context, server *redis.Client) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	config, err := server.ConfigGet(ctx, setting).Result()
	flags, told := config[setting]
	if told {
		want := flags
		for _, flag := range neededFlags {
			if !strings.ContainsRune(strings.ReplaceAll(flags, "A", "gx"), flag) {
				want += string(flag)
			}
		}
		if want == flags {
			return nil
		}
		if err = server.ConfigSet(ctx, setting, want).Err(); err == nil {
			return nil
		}
	}
	if err != nil && redisconn.Judge(err) == remote.Away {
		return err
	}
	return probe(ctx, server)
}

// probe lets a key of its own expire, and listens for that.
func probe(ctx context.Context, server *redis.Client) error {
	prefix := "errand:probe:" + rand.Text() + ":"
	subscription, err := listen(ctx, server, prefix+"*")
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Close() }()
	var key string
	for n := 0; key == "" || redis.HasErrorPrefix(err, "MOVED") && ctx.Err() == nil; n++ { // until one is in this server's slots
		key = fmt.Sprint(prefix, n)
		err = server.Set(ctx, key, "", time.Millisecond).Err()
	}
	time.Sleep(5 * time.Millisecond)
	if err := errors.Join(err, server.PTTL(ctx, key).Err()); err != nil {
		return fmt.Errorf("find out whether notifications come: %w", err)
	}
	for heard := map[string]bool{}; !heard["expire"] || !heard["expired"]; {
		message, err := subscription.ReceiveTimeout(ctx, time.Second)
		if err != nil {
			return fmt.Errorf("no notifications come from %s, and this user may not turn them on; add the flags %s to the server's setting %s",
				server.Options().Addr, neededFlags, setting)
		}
		if message, ok := message.(*redis.Message); ok {
			heard[message.Payload] = true
		}
	}
	return nil
}
