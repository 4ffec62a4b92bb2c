package phpqueue

import (
	"context"
	"fmt"
	"regexp"
)

// Columns names the columns of a jobs table that differ between frameworks and their versions.
type Columns struct {
	ReservedAt  string `json:"reservedAt"`
	AvailableAt string `json:"availableAt"`
	CreatedAt   string `json:"createdAt"`
	Flag        bool   `json:"flag"` // there is the column "reserved" too
}

var (
	tinyAttempts = regexp.MustCompile("(?i)`attempts` tinyint(\\(\\d+\\))?( unsigned)?")
	noRowLocks   = regexp.MustCompile(`\) ENGINE=(MyISAM|Aria|MEMORY)`)
)

// inspect refuses a table that cannot be worked on, and learns how many attempts a row can hold.
// That leaves room for the one that a stock worker adds.
func (t *table) inspect(ctx context.Context, s Settings) error {
	if err := t.db.one(ctx, nil, `SELECT payload, `+t.written()+`, id FROM `+t.name+` WHERE 1 = 0`); err != nil {
		return err
	}
	if t.maxAttempts = 32766; s.Address.Scheme != "mysql" {
		return nil
	}
	var name, definition string
	if err := t.db.one(ctx, []any{&name, &definition}, `SHOW CREATE TABLE `+t.name); err != nil {
		return err
	}
	if engine := noRowLocks.FindStringSubmatch(definition); engine != nil {
		return fmt.Errorf("the table is kept by %s, which locks no rows, so two workers could take one job; run ALTER TABLE %s ENGINE=InnoDB", engine[1], t.name)
	}
	if column := tinyAttempts.FindStringSubmatch(definition); column != nil && column[2] != "" {
		t.maxAttempts = 254
	} else if column != nil {
		t.maxAttempts = 126
	}
	return nil
}

// written lists the columns of a new row, but for its payload.
func (t *table) written() string {
	columns := "queue, attempts, " + t.AvailableAt + ", " + t.CreatedAt + ", " + t.ReservedAt
	if t.Flag {
		columns += ", reserved"
	}
	return columns
}

// values goes with written, and has parameters for the payload and the queue.
func (t *table) values(attempts int, due, now int64) string {
	if t.Flag {
		return fmt.Sprintf("(?, ?, %d, %d, %d, NULL, 0)", attempts, due, now)
	}
	return fmt.Sprintf("(?, ?, %d, %d, %d, NULL)", attempts, due, now)
}

// flag is what "reserved" holds in our rows. Where reservations never lapse, ours still must, so they
// have a value of their own, which stock workers pass over.
func (t *table) flag() int {
	if t.neverLapse {
		return 2
	}
	return 1
}

// The conditions on a row.

func (t *table) free() string {
	if t.Flag {
		return "reserved = 0"
	}
	return t.ReservedAt + " IS NULL"
}

func (t *table) lapsed(now int64) string {
	if t.Flag {
		return fmt.Sprintf("reserved = %d AND %s <= %d", t.flag(), t.ReservedAt, now-t.retryAfter)
	}
	return fmt.Sprintf("%s <= %d", t.ReservedAt, now-t.retryAfter)
}

func (t *table) due(now int64) string {
	return fmt.Sprintf("(%s AND %s <= %d OR %s)", t.free(), t.AvailableAt, now, t.lapsed(now))
}

// The assignments that reserve a row, and that free it.

func (t *table) until(end int64) string {
	if t.Flag {
		return fmt.Sprintf("reserved = %d, %s = %d", t.flag(), t.ReservedAt, end-t.retryAfter)
	}
	return fmt.Sprintf("%s = %d", t.ReservedAt, end-t.retryAfter)
}

func (t *table) freed() string {
	if t.Flag {
		return "reserved = 0, " + t.ReservedAt + " = NULL"
	}
	return t.ReservedAt + " = NULL"
}
