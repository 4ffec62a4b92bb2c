package expiry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/internal/redisconn"
	"github.com/errand/errand/internal/wake"
)

// notice is a message from one server's subscription.
type notice struct {
	server int
	// after is a moment that the event is known to be later than: when the last answered ping was sent.
	after time.Time
	key   string
	event string // "" for the answer to a ping
}

const (
	batchSize    = 1000
	pingInterval = 100 * time.Millisecond
	// timeout is how long Redis may be silent before the subscriber starts over.
	timeout = 5 * time.Second
)

// subscribe feeds the mirror until something fails. It listens before it scans, so that no key falls
// between the two.
func subscribe(ctx context.Context, client redis.UniversalClient, match string, m *mirror) error {
	servers, err := masters(ctx, client)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	defer func() { stop(); _ = group.Wait() }()
	notices, scanned := make(chan notice, 64*batchSize), make(chan []string)
	for i, server := range servers {
		if err := enableNotifications(ctx, server); err != nil {
			return err
		}
		began := time.Now()
		subscription, err := listen(ctx, server, match)
		if err != nil {
			return err
		}
		group.Go(func() error { return receive(ctx, subscription, notice{server: i, after: began}, notices) })
		group.Go(func() error { return ping(ctx, subscription, began) })
		group.Go(func() error { return scan(ctx, server, match, scanned) })
	}
	group.Go(func() error { return watchMasters(ctx, client, servers) })
	group.Go(func() error { return m.run(ctx, len(servers), notices, scanned) })
	return group.Wait()
}

// masters returns the servers that have keys. In a Cluster, each notifies only of its own.
func masters(ctx context.Context, client redis.UniversalClient) (servers []*redis.Client, err error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return []*redis.Client{client.(*redis.Client)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	err = cluster.ForEachMaster(ctx, func(_ context.Context, server *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		servers = append(servers, server)
		return nil
	})
	return servers, err
}

func watchMasters(ctx context.Context, client redis.UniversalClient, servers []*redis.Client) error {
	for wake.Sleep(ctx, timeout) {
		now, err := masters(ctx, client)
		if err != nil {
			return err
		}
		if len(now) != len(servers) || slices.ContainsFunc(now, func(s *redis.Client) bool { return !slices.Contains(servers, s) }) {
			return errors.New("the Cluster's masters have changed")
		}
	}
	return ctx.Err()
}

// listen returns once the server has confirmed the subscription.
func listen(ctx context.Context, server *redis.Client, match string) (subscription *redis.PubSub, err error) {
	err = redisconn.Ask(ctx, func(ctx context.Context) error {
		subscription = server.PSubscribe(ctx, fmt.Sprintf("__keyspace@%d__:%s", server.Options().DB, match))
		_, err := subscription.ReceiveTimeout(ctx, timeout)
		if err != nil {
			_ = subscription.Close()
		}
		return err
	})
	return subscription, err
}

func receive(ctx context.Context, subscription *redis.PubSub, next notice, notices chan<- notice) error {
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	defer func() { _ = subscription.Close() }()
	for began := next.after; ; {
		message, err := subscription.ReceiveTimeout(ctx, timeout)
		switch message := message.(type) {
		case *redis.Pong:
			sent, _ := strconv.ParseInt(message.Payload, 10, 64)
			next.after, next.event = began.Add(time.Duration(sent)), ""
		case *redis.Message:
			_, next.key, _ = strings.Cut(message.Channel, ":")
			next.event = message.Payload
		default: // also a new confirmation, after the client has reconnected by itself
			return errors.Join(errors.New("the subscription has broken"), err)
		}
		select {
		case notices <- next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ping puts marks of time into the stream of notifications, which have none of their own.
func ping(ctx context.Context, subscription *redis.PubSub, began time.Time) error {
	for wake.Sleep(ctx, pingInterval) {
		if err := subscription.Ping(ctx, strconv.FormatInt(int64(time.Since(began)), 10)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func scan(ctx context.Context, server *redis.Client, match string, scanned chan<- []string) error {
	for cursor := uint64(0); ; {
		limited, cancel := context.WithTimeout(ctx, timeout)
		keys, next, err := server.Scan(limited, cursor, match, batchSize).Result()
		cancel()
		if err != nil {
			return err
		}
		if len(keys) > 0 {
			select {
			case scanned <- keys:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}
