package redis

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand/internal/redisconn"
	"github.com/errand/errand/store"
)

// node returns the client of the server that holds the store.
func (s *Store) node(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.prefix)
	}
	return s.client, nil
}

// info reads the fields of INFO, which hosted servers allow where they forbid CONFIG.
func (s *Store) info(ctx context.Context) (map[string]string, error) {
	fields := map[string]string{}
	err := redisconn.Ask(ctx, func(ctx context.Context) error {
		node, err := s.node(ctx)
		if err != nil {
			return err
		}
		text, err := node.Info(ctx).Result()
		for line := range strings.Lines(text) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			fields[name] = value
		}
		return err
	})
	return fields, err
}

// Job keys have no time to live, so only the policies for all keys can take them.
func eviction(info map[string]string) store.Finding {
	const advice = "set maxmemory-policy to noeviction, or to one of the volatile-* policies"
	switch policy := info["maxmemory_policy"]; {
	case policy == "":
		return store.Finding{Topic: "eviction", Level: store.Warning, Text: "the server does not tell its policy", Advice: advice}
	case strings.HasPrefix(policy, "allkeys"):
		return store.Finding{Topic: "eviction", Level: store.Problem, Text: "the eviction policy " + policy + " can delete jobs", Advice: advice}
	default:
		return store.Finding{Topic: "eviction", Level: store.Good, Text: "the policy " + policy + " never deletes jobs"}
	}
}

// Inspect implements [store.Inspector].
func (s *Store) Inspect(ctx context.Context) ([]store.Finding, error) {
	info, err := s.info(ctx)
	if errors.Is(err, store.ErrUnavailable) {
		return nil, err
	}
	version := store.Finding{Topic: "version", Level: store.Good, Text: "Redis " + info["redis_version"]}
	if valkey := info["valkey_version"]; valkey != "" {
		version.Text = "Valkey " + valkey
	}
	if err != nil {
		version.Level, version.Text, version.Advice = store.Warning, "not known: "+err.Error(), "allow this user the command INFO"
	}
	findings := []store.Finding{version, s.durability(ctx, info), store.SchemaFinding(s.version, formatVersion), eviction(info)}
	if cmp.Or(info["connected_slaves"], "0") != "0" {
		findings = append(findings, store.Finding{
			Topic: "failover", Level: store.Warning, Text: "replicas follow with a delay, so a failover can lose the latest pushes",
			Advice: "bound the loss with min-replicas-to-write and min-replicas-max-lag",
		})
	}
	return findings, nil
}

func (s *Store) durability(ctx context.Context, info map[string]string) store.Finding {
	var config map[string]string
	if node, err := s.node(ctx); err == nil {
		config = node.ConfigGet(ctx, "appendfsync").Val() // none where CONFIG is forbidden
	}
	f := store.Finding{Topic: "durability", Level: store.Warning, Advice: "for no loss at all, set appendonly yes and appendfsync always"}
	switch fsync := config["appendfsync"]; {
	case info["aof_enabled"] == "":
		f.Text = "the server does not tell how it persists"
	case info["aof_enabled"] == "0":
		f.Text = "a crash of the server loses every push since its last snapshot, or all if it takes none (appendonly no)"
	case fsync == "always":
		return store.Finding{Topic: "durability", Level: store.Good, Text: "a push survives a crash or a power cut of the server"}
	case fsync == "everysec":
		f.Text = "a power cut can lose the last second or two of pushes (appendfsync everysec)"
	default:
		f.Text = "a power cut can lose recent pushes (appendfsync " + cmp.Or(fsync, "is not told") + ")"
	}
	return f
}
