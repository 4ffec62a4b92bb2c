package tracing_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
	"github.com/errand/errand/tracing"
)

func TestEachRunIsLinkedToItsPush(t *testing.T) {
	spans, st := tracetest.NewSpanRecorder(), memory.New()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))
	c := errand.New(st, tracing.Pushes(), errand.Logger(slog.New(slog.DiscardHandler)))
	parent, child := errand.NewTask[int]("parent"), errand.NewTimer[int]("child", errand.Tries(1))
	ctx, request := provider.Tracer("shop").Start(t.Context(), "request")
	_, err := parent.Push(ctx, c, 1)
	testenv.Must(t, err)
	testenv.Must(t, c.Run(t.Context(), tracing.Runs(provider), errand.StopWhenEmpty(), errand.Concurrency(1),
		parent.Handle(func(ctx context.Context, n int) error { _, err := child.Set(ctx, c, "k", 0, n); return err }),
		child.Handle(func(context.Context, int) error { return errors.New("no") })))
	runs := spans.Ended()
	testenv.Equal(t, "names and statuses", []any{runs[0].Name(), runs[0].Status().Code, runs[1].Name(), runs[1].Status().Code},
		[]any{"process parent", codes.Unset, "process child", codes.Error})
	testenv.Equal(t, "the first link", runs[0].Links()[0].SpanContext.SpanID(), request.SpanContext().SpanID())
	testenv.Equal(t, "the second link", runs[1].Links()[0].SpanContext.SpanID(), runs[0].SpanContext().SpanID())
}
