package redis

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand/internal/redisconn"
	"github.com/errand/errand/internal/remote"
	"github.com/errand/errand/store"
)

//go:embed lua
var sources embed.FS

func script(files ...string) *redis.Script {
	var text []byte
	for _, file := range files {
		part, _ := sources.ReadFile("lua/" + file + ".lua") // embedded, so it is there
		text = append(text, part...)
	}
	return redis.NewScript(string(text))
}

var (
	openScript    = script("common", "open")
	pushScript    = script("push")
	applyScript   = script("common", "apply")
	pageScript    = script("common", "page")
	findScript    = script("common", "find")
	lanesScript   = script("common", "lanes")
	recordsScript = script("common", "records")
)

// run runs a script on the fixed keys and some more.
func (s *Store) run(ctx context.Context, script *redis.Script, bytes int, keys []string, args []any) *redis.Cmd {
	return s.send(ctx, script, bytes, slices.Concat(s.fixed, keys), args)
}

// send sends the script's text too if the server has forgotten it.
func (s *Store) send(ctx context.Context, script *redis.Script, bytes int, keys []string, args []any) *redis.Cmd {
	cmd := &redis.Cmd{}
	err := remote.Send(ctx, bytes, redisconn.Judge, func(ctx context.Context) error {
		cmd = script.Run(ctx, s.client, keys, args...)
		if cluster, ok := s.client.(*redis.ClusterClient); ok && cmd.Err() != nil {
			cluster.ReloadState(ctx) // the slot may have a new master, and the old one cannot say so
		}
		return cmd.Err()
	})
	if err != nil && strings.Contains(err.Error(), "OOM ") {
		err = fmt.Errorf("the server's memory is full (maxmemory), so new jobs are refused while workers go on: %w", err)
	}
	cmd.SetErr(err)
	return cmd
}

// request collects the keys and arguments of a script.
type request struct {
	store *Store
	keys  []string
	lanes map[laneID]int
	args  []any
}

type laneID struct {
	state store.State
	name  string
}

// member is a lane's name in the set of lanes.
func (l laneID) member() string { return string('0'+rune(l.state)) + l.name }

func (s *Store) laneKey(member string) string { return s.prefix + "lanes:" + member }

// lane returns the number that a lane's key has in the script's KEYS.
func (r *request) lane(state store.State, name string) int {
	id := laneID{state, name}
	if r.lanes[id] == 0 {
		if r.lanes == nil {
			r.lanes = map[laneID]int{}
		}
		r.keys = append(r.keys, r.store.laneKey(id.member()))
		r.lanes[id] = len(r.store.fixed) + len(r.keys)
	}
	return r.lanes[id]
}

func (r *request) add(args ...any) { r.args = append(r.args, args...) }

// list adds values, after their number.
func (r *request) list(values []string) {
	r.args = append(slices.Grow(r.args, len(values)+1), len(values))
	for i := range values {
		r.args = append(r.args, &values[i]) // a pointer needs no allocation
	}
}

// reply is a script's answer, or a part of one. Its methods give zero values for what is nil.
type reply []any

func (r reply) text(i int) string {
	text, _ := r[i].(string)
	return text
}

func (r reply) number(i int) int64 {
	number, _ := r[i].(int64)
	return number
}

func (r reply) part(i int) reply {
	part, _ := r[i].([]any)
	return part
}
