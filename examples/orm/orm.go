// Package orm shows pushes inside the transactions of GORM and sqlc. It is a module of its own, so
// that Errand does not depend on them.
package orm

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/gorm"

	"github.com/errand/errand"
	"github.com/errand/errand/store/postgres"
)

// Order is a row of the application.
type Order struct{ ID int64 }

// SendSMS is pushed for each new order.
var SendSMS = errand.NewTask[Order]("send-sms")

// WithGORM stores an order and its job, or neither.
func WithGORM(ctx context.Context, db *gorm.DB, c *errand.Client, order Order) error {
	return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if _, err := SendSMS.Push(ctx, c.Tx(sqlTx(tx)), order); err != nil {
			return err
		}
		return tx.Create(&order).Error
	})
}

func sqlTx(tx *gorm.DB) *sql.Tx {
	pool := tx.Statement.ConnPool
	if prepared, ok := pool.(*gorm.PreparedStmtTX); ok { // with PrepareStmt: true
		pool = prepared.Tx
	}
	return pool.(*sql.Tx)
}

// WithSqlc stores an order and its job, or neither.
func WithSqlc(ctx context.Context, pool *pgxpool.Pool, queries *Queries, st *postgres.Store, c *errand.Client, order Order) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := SendSMS.Push(ctx, c.Within(st.JoinPgx(tx)), order); err != nil {
			return err
		}
		return queries.WithTx(tx).CreateOrder(ctx, order.ID)
	})
}

// Queries stands for the type that sqlc generates from an application's SQL.
type Queries struct{ tx pgx.Tx }

// WithTx returns queries that run in tx.
func (*Queries) WithTx(tx pgx.Tx) *Queries { return &Queries{tx} }

// CreateOrder inserts an order.
func (q *Queries) CreateOrder(ctx context.Context, id int64) error {
	_, err := q.tx.Exec(ctx, "INSERT INTO orders (id) VALUES ($1)", id)
	return err
}
