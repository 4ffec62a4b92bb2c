package phpqueue

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/errand/errand/internal/redisconn"
	"github.com/errand/errand/internal/remote"
)

// keys is queues on Redis: for each a list of ready jobs, and sorted sets of delayed and reserved ones.
type keys struct {
	redis.UniversalClient
	Settings
}

var (
	//go:embed reserve.lua
	reserveText string
	//go:embed settle.lua
	settleText string

	reserveScript, settleScript = redis.NewScript(reserveText), redis.NewScript(settleText)
)

func openKeys(ctx context.Context, s Settings) (source, error) {
	client, err := redisconn.Connect(ctx, own(s.Address))
	return &keys{client, s}, err
}

func delayed(q Queue) string  { return q.Key + ":delayed" }
func reserved(q Queue) string { return q.Key + ":reserved" }

// score is that of a reservation. Where reservations never lapse, ours still must, so they stand apart
// below zero.
func (k *keys) score(end int64) string {
	if k.NeverLapse {
		end = -end
	}
	return strconv.FormatInt(end, 10)
}

// lapsed returns the range of scores of the reservations that have lapsed.
func (k *keys) lapsed(now int64) (low, high string) {
	if k.NeverLapse {
		return k.score(now), "-1"
	}
	return "-inf", k.score(now)
}

func send(ctx context.Context, request func(context.Context) error) error {
	return remote.Send(ctx, 0, redisconn.Judge, request)
}

func (k *keys) run(ctx context.Context, script *redis.Script, q Queue, args []any) (reply *redis.Cmd) {
	names := []string{q.Key, delayed(q), reserved(q)}
	if k.Notify {
		names = append(names, q.Key+":notify")
	}
	reply = redis.NewCmd(ctx)
	reply.SetErr(send(ctx, func(ctx context.Context) error {
		reply = script.Run(ctx, k.UniversalClient, names, args...)
		return reply.Err()
	}))
	return reply
}

func (k *keys) ready(ctx context.Context, q Queue, _ bool) (bool, error) {
	stats, err := k.count(ctx, q)
	return stats.Ready > 0, err
}

func (k *keys) read(member string) *Job {
	j := &Job{member: []byte(member), ID: gjson.Get(member, "id").Str, Runs: max(int(gjson.Get(member, "attempts").Int())-k.FirstAttempt, 0)}
	if j.ID == "" {
		sum := sha256.Sum256(j.member)
		j.ID = hex.EncodeToString(sum[:16])
	}
	j.read(j.member)
	return j
}

func (k *keys) reserve(ctx context.Context, q Queue, limit, maxBytes int, end int64) ([]*Job, error) {
	now := time.Now().Unix()
	low, high := k.lapsed(now)
	members, err := k.run(ctx, reserveScript, q, []any{now, low, high, k.score(end), limit, maxBytes}).StringSlice()
	jobs := make([]*Job, len(members))
	for i, member := range members {
		jobs[i] = k.read(member)
	}
	return jobs, err
}

func (k *keys) settle(ctx context.Context, q Queue, steps []step) ([]bool, error) {
	args := make([]any, 0, 5*len(steps))
	for _, s := range slices.Backward(steps) { // since each job that is given back goes to the front
		scores, score, next := " ", k.score(s.at), []byte(nil)
		for _, end := range s.job.ends {
			scores += k.score(end) + " "
		}
		if s.op == release {
			score, next = fmt.Sprint(s.at), with(s.job.next(), "attempts", s.job.Runs+1+k.FirstAttempt)
		}
		args = append(args, string(s.op), s.job.member, scores, score, next)
	}
	stale, err := k.run(ctx, settleScript, q, args).BoolSlice()
	slices.Reverse(stale)
	return stale, err
}

// push goes by way of the delayed jobs, where a repeated request adds nothing.
func (k *keys) push(ctx context.Context, q Queue, payload []byte) error {
	return send(ctx, func(ctx context.Context) error {
		return k.ZAdd(ctx, delayed(q), redis.Z{Score: float64(time.Now().Unix()), Member: with(payload, "attempts", k.FirstAttempt)}).Err()
	})
}
