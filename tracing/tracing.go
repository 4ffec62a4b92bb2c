// Package tracing gives each run of a job an OpenTelemetry span, linked to the span that pushed it.
//
//	c := errand.New(st, tracing.Pushes())
//	c.Run(ctx, tracing.Runs(otel.GetTracerProvider()), handlers)
package tracing

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/worker"
)

const header = "traceparent"

// Pushes stores with each job the span in whose context it is pushed.
func Pushes() errand.ClientOption {
	return errand.Trace(func(ctx context.Context) string {
		carrier := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, carrier)
		return carrier[header]
	})
}

// Runs starts a trace for each run. It is linked to the push and is not its child, since a job may run days later.
func Runs(provider trace.TracerProvider) errand.RunOption {
	tracer := provider.Tracer("github.com/errand/errand/tracing")
	return errand.Use(func(ctx context.Context, job *errand.Job, next func(context.Context) error) error {
		options := []trace.SpanStartOption{trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
			attribute.String("messaging.system", "errand"), attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.destination.name", job.Queue), attribute.String("messaging.message.id", job.ID),
			attribute.String("errand.task", job.Task), attribute.Int("errand.attempt", job.Attempt),
		)}
		pushed := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{header: job.Trace})
		if link := trace.LinkFromContext(pushed); link.SpanContext.IsValid() {
			options = append(options, trace.WithLinks(link))
		}
		ctx, span := tracer.Start(ctx, "process "+job.Task, options...)
		defer span.End()
		err := next(ctx)
		if _, snoozed := errors.AsType[worker.Snooze](err); err != nil && !snoozed {
			span.RecordError(err)
			span.SetStatus(codes.Error, "the job failed")
		}
		return err
	})
}
