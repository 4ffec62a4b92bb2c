package tracing_test

import (
	"context"
	"log"

	"go.opentelemetry.io/otel"

	"github.com/errand/errand"
	"github.com/errand/errand/store"
	"github.com/errand/errand/store/memory"
	"github.com/errand/errand/tracing"
)

var SendSMS = errand.NewTask[string]("send-sms")

func sendSMS(context.Context, string) error { return nil }

func work(ctx context.Context, st store.Store) error {
	c := errand.New(st, tracing.Pushes())
	return c.Run(ctx, tracing.Runs(otel.GetTracerProvider()), SendSMS.Handle(sendSMS))
}

func Example() {
	if err := work(context.Background(), memory.New()); err != nil {
		log.Fatal(err)
	}
}
