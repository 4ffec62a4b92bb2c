package main

import (
	"context"
	"time"

	"github.com/errand/errand"
)

var CheckMembership = errand.NewTask[int]("check-membership")

const recheck = 300 * time.Millisecond // 10 s in a real shop

func (s *shop) joinAsMember(ctx context.Context) error {
	_, err := CheckMembership.Push(ctx, s.client, 86, errand.After(recheck), errand.Key("member:86"))
	return err
}

func hasRunOut(int) bool { return false }

func (s *shop) checkMembership(ctx context.Context, member int) error {
	switch look := errand.JobFrom(ctx).Snoozes + 1; {
	case hasRunOut(member):
		say("member %d has run out", member)
	case look < 3:
		say("look %d: member %d is still active", look, member)
		return errand.Snooze(recheck)
	default:
		say("look %d: giving up", look)
	}
	s.end()
	return nil
}

func (s *shop) memberships() []errand.RunOption {
	return []errand.RunOption{CheckMembership.Handle(s.checkMembership)}
}
