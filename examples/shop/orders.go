package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand"
)

type Order struct{ ID int64 }

var (
	CancelOrder = errand.NewTimer[Order]("cancel-order")
	OrderPaid   = errand.NewEvent[Order]("order.paid")
)

const timeToPay = 1500 * time.Millisecond // 30 minutes in a real shop

func (o Order) key() string { return fmt.Sprint("order:", o.ID) }

func (s *shop) place(ctx context.Context, tx *sql.Tx, o Order) error {
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES (?, 'open')`, o.ID); err != nil {
		return err
	}
	_, err := CancelOrder.Set(ctx, s.client.Tx(tx), o.key(), timeToPay, o)
	return err
}

func (s *shop) pay(ctx context.Context, tx *sql.Tx, o Order) error {
	inTime, err := CancelOrder.Cancel(ctx, s.client.Tx(tx), o.key())
	if err != nil {
		return err
	} else if !inTime {
		return errors.New("the order has timed out")
	}
	if _, err := tx.ExecContext(ctx, `UPDATE orders SET state = 'paid' WHERE id = ?`, o.ID); err != nil {
		return err
	}
	_, err = OrderPaid.Emit(ctx, s.client.Tx(tx), o)
	return err
}

func (s *shop) orders() []errand.RunOption {
	return []errand.RunOption{
		CancelOrder.Handle(func(ctx context.Context, o Order) error {
			_, err := s.db.ExecContext(ctx, `UPDATE orders SET state = 'cancelled' WHERE id = ? AND state = 'open'`, o.ID)
			say("order %d was not paid in time, and is cancelled", o.ID)
			s.end()
			return err
		}),
		OrderPaid.Listen("text-message", func(_ context.Context, o Order) error {
			say("text message: thank you for order %d", o.ID)
			return nil
		}),
	}
}

func (s *shop) buy(ctx context.Context) error {
	say("orders 1 and 2 are placed, and order 1 is paid")
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(s.place(ctx, tx, Order{1}), s.place(ctx, tx, Order{2}), s.pay(ctx, tx, Order{1})); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
