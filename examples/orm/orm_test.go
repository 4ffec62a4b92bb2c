package orm_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/errand/errand/examples/orm"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/postgres"
)

func TestJobIsStoredOnlyWithItsOrder(t *testing.T) {
	ctx, url := t.Context(), testenv.Own(t)(testenv.Postgres.Start()).URL
	pool, err := pgxpool.New(ctx, url)
	testenv.Must(t, err)
	defer pool.Close()
	_, err = pool.Exec(ctx, "CREATE TABLE orders (id bigint PRIMARY KEY)")
	testenv.Must(t, err)
	st := testenv.Open(t, url).(*postgres.Store)
	c := testenv.NewClient(t, st)
	withGORM := func(prepare bool) func(orm.Order) error {
		db, err := gorm.Open(gormpostgres.Open(url), &gorm.Config{PrepareStmt: prepare, Logger: logger.Discard})
		testenv.Must(t, err)
		return func(order orm.Order) error { return orm.WithGORM(ctx, db, c.Client, order) }
	}
	withSqlc := func(order orm.Order) error { return orm.WithSqlc(ctx, pool, &orm.Queries{}, st, c.Client, order) }
	for i, place := range []func(orm.Order) error{withGORM(false), withGORM(true), withSqlc} {
		order := orm.Order{ID: int64(i + 1)}
		testenv.Must(t, place(order))
		if place(order) == nil {
			t.Fatal("an order was stored twice")
		}
		testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Ready: i + 1})
	}
}
