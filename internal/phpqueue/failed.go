package phpqueue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/address"
	"github.com/errand/errand/internal/sqlstore"
)

// FailedTable is where an application keeps its failed jobs.
type FailedTable struct {
	Address  address.URL `json:"address"`
	Table    string      `json:"table"`
	FailedAt string      `json:"failedAt"` // the column of the time
	UUID     bool        `json:"uuid"`     // it has a column for the payload's uuid, which is unique
}

// ErrNoFailedTable is what [Connection.RecordFailure] returns for an application that has none.
var ErrNoFailedTable = errors.New("the application has no table of failed jobs")

// RecordFailure adds a job to the application's failed jobs. at is in the application's time zone.
// It fails for a uuid that is there, since queue:retry may be about to delete that row.
func (c *Connection) RecordFailure(ctx context.Context, j *Job, exception string, at time.Time) error {
	if c.Failed == nil {
		return ErrNoFailedTable
	}
	table, columns := c.failed.name(c.Failed.Table), "connection, queue, payload, exception, "+c.Failed.FailedAt
	exception = strings.ToValidUTF8(strings.ReplaceAll(exception, "\x00", ""), "?")
	args := []any{c.Connection, j.Queue.Name, string(j.Payload), exception, at.Format(time.DateTime)}
	id := gjson.GetBytes(j.Payload, "uuid").Str
	if id == "" || Check(j.Payload) != nil {
		id = uuid.NewString()
	}
	if c.Failed.UUID {
		columns, args = columns+", uuid", append(args, id)
	}
	return c.failed.write(ctx, func(ctx context.Context, s session) error {
		return s.exec(ctx, `INSERT INTO `+table+` (`+columns+`) VALUES (?`+strings.Repeat(", ?", len(args)-1)+`)`, args...)
	})
}

func (c *Connection) countFailed(ctx context.Context, q Queue) (n int, err error) {
	err = c.failed.one(ctx, []any{&n}, `SELECT COUNT(*) FROM `+c.failed.name(c.Failed.Table)+` WHERE connection = ? AND queue = ?`, c.Connection, q.Name)
	return n, err
}

// failedID starts the ID of a failed job, since the two tables count their rows apart.
const failedID = "failed-"

func (c *Connection) listFailed(ctx context.Context, q Queue, id string, zone *time.Location) iter.Seq2[[]errand.Job, error] {
	row, failed := strings.CutPrefix(id, failedID)
	if id != "" && !failed {
		row = "none"
	}
	statement := fmt.Sprintf(`SELECT id, payload, exception, %s FROM %s WHERE connection = ? AND queue = ?`, c.Failed.FailedAt, c.failed.name(c.Failed.Table))
	return c.failed.pages(ctx, row, statement, []any{c.Connection, q.Name}, func(row sqlstore.Row) (id int64, j errand.Job, err error) {
		var exception, at string
		err = row.Scan(&id, (*[]byte)(&j.Payload), &exception, &at)
		// Drivers give a time as text, in one of two forms.
		j.Due, _ = time.ParseInLocation(time.DateTime, strings.Replace(at[:min(len(at), len(time.DateTime))], "T", " ", 1), zone)
		j.ID, j.Failures = failedID+strconv.FormatInt(id, 10), []errand.Failure{{At: j.Due, Error: exception}}
		return id, j, err
	})
}
